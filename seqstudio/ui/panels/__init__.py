"""One page for each thing that the sidebar lists."""
