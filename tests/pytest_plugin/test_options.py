"""Options as a CI job's variables may leave them."""


def test_an_empty_uri_is_refused(suite):
    assert "--tpurr needs a URI" in suite.pytest("--tpurr=", status=4).stdout
