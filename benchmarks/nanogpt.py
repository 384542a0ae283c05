"""nanoGPT's CPU recipe for tiny Shakespeare, written from its published settings. Needs PyTorch."""

import math
import time

import torch
from torch import nn
from torch.nn import functional

LAYERS, HEADS, WIDTH, CONTEXT, BATCH, STEPS = 4, 4, 128, 64, 12, 2000


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH, bias=False) for _ in range(2))
        self.split, self.mix, self.expand, self.contract = (
            nn.Linear(WIDTH * a, WIDTH * b, bias=False) for a, b in ((1, 3), (1, 1), (1, 4), (4, 1))
        )

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        heads = (
            self.split(self.norms[0](hidden)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        )
        found = functional.scaled_dot_product_attention(*heads, is_causal=True)
        hidden = hidden + self.mix(found.transpose(1, 2).flatten(2))
        return hidden + self.contract(functional.gelu(self.expand(self.norms[1](hidden))))


class Gpt(nn.Module):
    def __init__(self, letters: int) -> None:
        super().__init__()
        self.letters, self.places = nn.Embedding(letters, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.stack = nn.Sequential(
            *(Layer() for _ in range(LAYERS)), nn.LayerNorm(WIDTH, bias=False)
        )
        for name, weight in self.named_parameters():
            if weight.dim() > 1:
                residual = ".mix." in name or ".contract." in name
                nn.init.normal_(weight, std=0.02 / math.sqrt(2 * LAYERS if residual else 1))

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        hidden = self.stack(self.letters(windows[:, :-1]) + self.places.weight)
        logits = hidden @ self.letters.weight.T
        return functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


def train(text: str, seed: int) -> tuple[float, float]:
    """Seconds of training, and the loss on the last 10%."""
    torch.manual_seed(seed)
    numbers = {letter: number for number, letter in enumerate(sorted(set(text)))}
    tokens, cut = torch.tensor([numbers[letter] for letter in text]), len(text) * 9 // 10
    windows, model = tokens[:cut].unfold(0, CONTEXT + 1, 1), Gpt(len(numbers))
    groups = [
        {"params": [w for w in model.parameters() if w.dim() == rank], "weight_decay": decay}
        for rank, decay in ((2, 0.1), (1, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99))
    began = time.perf_counter()
    for step in range(STEPS):
        fall = (1 + math.cos(math.pi * max(step - 100, 0) / (STEPS - 100))) / 2
        for group in optimizer.param_groups:
            group["lr"] = min(1, (step + 1) / 100) * (1e-4 + 9e-4 * fall)
        optimizer.zero_grad()
        model(windows[torch.randint(len(windows), (BATCH,))]).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    took = time.perf_counter() - began
    with torch.no_grad():
        return took, float(model(tokens[cut:].unfold(0, CONTEXT + 1, CONTEXT)))
