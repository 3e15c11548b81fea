"""A browser that an earlier test used holds nothing of that test's."""

from tests.ui.profiles import ReusableProfile

HELD = "[/kept/.test(document.cookie), localStorage.length, sessionStorage.length]"


def test_a_profile_is_handed_on_empty_or_not_at_all(browser, common_server):
    profile = ReusableProfile(browser)
    for _ in range(2):
        profile.empty()
        page = profile.new_tab()
        page.goto(f"{common_server.url}/_stcore/health")
        assert page.evaluate(HELD) == [False, 0, 0]
        page.evaluate("document.cookie = localStorage.kept = sessionStorage.kept = 'kept=1'")
        assert page.evaluate(HELD) == [True, 1, 1]
        page.context.route("**", lambda route: route.abort())
        page.context.set_offline(True)
        assert profile.leave()
    profile.empty()
    profile.new_tab().clock.set_fixed_time(0)
    assert not profile.leave()
