import assay


def test_every_upstream_policy_loads(shared):
    folder = shared / "corpus" / "upstream"
    paths = [*folder.rglob("*policy.yaml"), *folder.rglob("policies/*.yaml"), *folder.rglob("*hardened-fixed.yaml")]
    assert len(paths) == 9
    assert all(assay.load_policy(path).rules for path in paths)
