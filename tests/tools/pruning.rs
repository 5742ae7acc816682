use crate::shell::{Shell, numbers};

fn success_pct(shell: &Shell, flags: &str) -> f64 {
    numbers(
        &shell.records(&format!("rollout prune --seed 77 --trees 5 {flags} | trial-report --format json"))[0],
        ["success_pct"],
    )[0]
}

#[test]
fn the_shipped_policies_reach_and_need_their_eyes() {
    let shell = Shell::new();
    let [seeing, blind] = ["estimated", "blank"]
        .map(|flow| success_pct(&shell, &format!("--policy hybrid-ppo --flow {flow} --episodes 45")));
    assert!(seeing >= 50.0 && blind < seeing - 15.0, "{seeing} and {blind}");
    assert!(
        success_pct(&shell, "--episodes 12") >= 70.0 && success_pct(&shell, "--policy rrt-cloud --episodes 12") > 20.0
    );
}

#[test]
fn a_labelled_mesh_is_seen_and_reached_on_a_rig() {
    let shell = Shell::new();
    shell.ok("gen-tree -o tree.ply; gen-tree --cutpoints 5 | ur5-reach --rig sim:a.json --scene tree.ply | trial-report --check 'success_pct>=40'");
    shell.fails("gen-tree --cutpoints 1 | ur5-reach --scene tree.ply --policy hybrid-ppo", 2, "needs a camera");
}

#[test]
fn a_program_gets_the_observation_and_steers_the_arm_into_a_singularity() {
    let shell = Shell::new();
    shell.write("up.sh", r#"tee -a seen | while read -r line; do echo '{"action": [0, 1, 0, 0, 0, 0]}'; done"#);
    let reach = &shell.records("rollout prune --trees 1 --flow exact --policy 'exec:sh up.sh'")[0];
    assert_eq!(reach["outcome"], "singularity");
    let seen = shell.records("cat seen");
    let [first, second] = [0, 1].map(|step| seen[step]["base_from_tool"][11].as_f64().unwrap());
    assert!((second - first - 0.05).abs() < 0.003 && seen[0]["observation"].as_array().unwrap().len() == 450);
}

#[test]
fn each_method_learns_and_gives_one_model_whatever_the_threads_and_kills() {
    let shell = Shell::new();
    shell.ok(
        "rollout prune --trees 4 --episodes 40 --flow exact --record demos | trial-report --check 'success_pct>70'",
    );
    let train = "train-policy prune --method hybrid-ppo demos/demos.jsonl --trees 4 --steps 50000";
    let curve = shell.records(&format!("{train} --threads 1 -o whole.onnx"));
    let [first, last] = [&curve[0], &curve[curve.len() - 1]].map(|epoch| numbers(epoch, ["episode_return"])[0]);
    assert!(last > first + 0.5, "{curve:?}");
    shell.kill_after_a_line(&format!("{train} -o resumed.onnx"));
    shell.fails(&format!("{train} --seed 1 -o resumed.onnx"), 1, "other settings");
    assert_eq!(shell.records(&format!("{train} --threads 3 -o resumed.onnx")), curve);
    assert!(shell.read("whole.onnx") == shell.read("resumed.onnx"));

    for (method, has_episodes, has_demonstrations) in
        [("bc demos/demos.jsonl", false, true), ("ppo", true, false), ("ppo-bc demos/demos.jsonl", true, true)]
    {
        let epoch = &shell.records(&format!("train-policy prune --method {method} --trees 2 --steps 1 -o m.onnx"))[0];
        assert_eq!(
            [&epoch["success_pct"], &epoch["demonstration_loss"]].map(|value| !value.is_null()),
            [has_episodes, has_demonstrations]
        );
    }
    shell.fails(
        "train-policy prune --method bc demos/demos.jsonl --steps 99999 --rate 1e30 -o wild.onnx",
        1,
        "not finite",
    );
    assert!(!shell.path("wild.onnx").exists());
}

#[test]
fn data_and_models_for_something_else_are_refused_by_name() {
    let shell = Shell::new();
    shell.ok("rollout prune --trees 1 --episodes 3 --flow exact --record demos >/dev/null
              train-policy prune --method bc demos/demos.jsonl --steps 1 -o m.onnx >/dev/null
              LC_ALL=C sed 's/billhook-reach-1/billhook-reach-0/' m.onnx >old.onnx; head -c 9000 m.onnx >cut.onnx
              sed 's/reach-1/reach-0/' demos/demos.jsonl >demos/old.jsonl");
    shell.fails(
        "rollout prune --policy old.onnx",
        1,
        "model old.onnx: was made for the observation \"billhook-reach-0\"",
    );
    shell.fails("rollout prune --policy cut.onnx", 1, "model cut.onnx: is not ONNX, or is cut short");
    shell.fails("rollout logs --policy m.onnx", 1, "its architecture is billhook-recurrent-1");
    shell.fails(
        "train-policy prune --method bc demos/old.jsonl -o n.onnx",
        1,
        "demos/old.jsonl:1: was made for the observation",
    );
    shell.fails("printf x | dd of=demos/s0e0.npy bs=1 seek=999 conv=notrunc status=none; train-policy prune --method bc demos/demos.jsonl -o n.onnx", 1, "demos/s0e0.npy: is damaged");
}
