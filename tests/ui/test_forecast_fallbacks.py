def test_the_window_calls_a_rule_that_stood_in_by_its_own_name(no_chronos, user, write):
    rows = (f"{2000 + n},{n * 7 % 5 + 3},{n * 3 % 7 + 1}\n" for n in range(7))
    page = user.go("forecast")
    page.picker.select("ets")
    user.drop(write("short.csv", "Year,North,South\n" + "".join(rows)))
    results = page.results
    assert results.verdict.text().startswith("This forecast is naive, not ETS.")
    assert "fewer than 8 values" in page.banner.text.text()
    assert [row[1] for row in results.overview.texts()] == ["Naive, not ETS"] * 2
    names = [row[0] for row in results.leaderboard.texts()]
    assert "Naive, not Theta" in names
    assert "ETS" not in names
    assert "Naive stood in for ETS, Theta" in results.fallbacks.text()

    page.picker.select("classical")
    user.settle()
    assert results.mixture.text().replace("\xa0", " ") == "Here: naive 100%."
