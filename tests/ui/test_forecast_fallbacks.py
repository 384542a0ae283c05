from PySide6.QtCore import Qt


def test_the_window_calls_a_rule_that_stood_in_by_its_own_name(no_chronos, user, write):
    rows = (f"{2000 + n},{n * 7 % 5 + 3},{n * 3 % 7 + 1}\n" for n in range(7))
    page = user.go("forecast")
    page.picker.select("ets")
    user.drop(write("short.csv", "Year,North,South\n" + "".join(rows)))
    results, evidence = page.results, page.results.evidence
    assert results.verdict.text().startswith("This forecast is “same as last year”, not ETS.")
    assert "fewer than 8 values" in page.banner.text.text()
    assert [row[0] for row in results.tree.texts()][-2:] == [
        f"{name} (same as last year, not ETS)" for name in ("North", "South")
    ]

    bar = results.tabBar()
    user.qtbot.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(3).center())
    user.until(results.leaderboard.texts)
    user.settle()
    names = [row[0] for row in results.leaderboard.texts()]
    assert "Same as last year, not Theta" in names
    assert "ETS" not in names
    assert "stood in for ETS, Theta" in evidence.fallbacks.text()
    assert "MASE" in results.leaderboard.model().index(0, 1).data(Qt.ItemDataRole.ToolTipRole)

    page.picker.select("classical")
    user.settle()
    assert evidence.mixture.text().replace("\xa0", " ") == "This forecast is made of: naive 100%."
