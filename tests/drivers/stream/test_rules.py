from tests.drivers.stream.samples import one_storm


def test_a_worker_takes_up_edited_rules_and_outlives_a_broken_file(deploy, tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text("")
    deployment = deploy(logs={"rules": "../rules.toml"})
    chunks = one_storm()
    worker = deployment.worker()
    deployment.send(chunks[:10])
    deployment.drain()
    rules.write_text("[cause.disk_full]\nfamily = 'disks'\nsuspects = ['submit_host']")
    worker.wait_until(lambda: "Taking up the edited rules" in worker.output(), "take up the rules")
    rules.write_text("[cause.disk_full")
    worker.wait_until(lambda: "Keeping the last good rules" in worker.output(), "name the fault")
    deployment.send(chunks[10:])
    deployment.drain()
    assert {one.suspects for one in deployment.store.attempts() if one.cause == "disk_full"} == {("submit_host",)}
