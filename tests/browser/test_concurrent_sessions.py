"""Random clicks, page changes and cancels leave no crash and no wrong answer."""

from tests.browser.random_user import RandomUser


def test_concurrent_sessions_are_isolated(visit):
    visitors = [RandomUser(visit(reduced_motion="reduce"), n, 400 + 20_000 * n) for n in range(2)]
    for visitor in visitors:
        visitor.upload_table()
    for _ in range(25):
        for visitor in visitors:
            visitor.act_randomly()
    for visitor in visitors:
        visitor.assert_own_answer()
        assert visitor.click_count > 5 and not visitor.errors
