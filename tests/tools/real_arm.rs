use serde_json::json;

use crate::emulator::Emulator;
use crate::shell::numbers;

pub const PLANNER: &str = "--policy rrt-connect --architecture v-trellis";

#[test]
fn the_planner_and_the_policies_reach_through_the_controller_and_come_home() {
    let (arm, count) =
        (Emulator::arm("--speed 1000 --lockstep"), std::env::var("REACHES").map_or(3, |count| count.parse().unwrap()));
    let home = arm.truth()["joints"].clone();
    for (policy, least_pct) in [(PLANNER, 100), ("--policy default", 30)] {
        let mut successes = 0;
        for line in 1..=count {
            let before = arm.truth();
            let (status, out, message) =
                arm.shell.run(&format!("sed -n {line}p cuts.jsonl | ur5-reach {} --execute {policy}", arm.rig));
            let truth = arm.truth();
            assert!(numbers(&truth, ["fastest"])[0] < 0.4, "{truth}");
            if truth["contacts"] == before["contacts"] {
                assert_eq!(status, 0, "{message}");
                assert!(
                    (0..6).all(|i| (truth["joints"][i].as_f64().unwrap() - home[i].as_f64().unwrap()).abs() < 3e-4),
                    "{truth}"
                );
                successes += usize::from(out.contains(r#""success":true"#));
            } else {
                // A policy that goes by sight may touch wood. Only a person clears the stop that follows.
                assert!(status == 4 && message.contains("protective stop"), "{message}");
                arm.ask("reset");
                arm.shell.ok(&format!("ur5-reach recover {}", arm.rig));
            }
        }
        println!("{policy}: {successes} of {count}, after {} contacts", arm.truth()["contacts"]);
        assert!(100 * successes >= least_pct * count);
    }
    let reach = &arm.shell.records(&format!(
        "head -1 cuts.jsonl | ur5-reach {} --execute --policy hybrid-ppo --architecture v-trellis",
        arm.rig
    ))[0];
    assert!(reach["steps"].as_u64() > Some(3) && reach["brushes"].is_null(), "{reach}");
}

#[test]
fn nothing_moves_without_leave_or_with_a_doubt() {
    let arm = Emulator::arm("--speed 1000 --lockstep");
    let (shell, reach) = (&arm.shell, format!("ur5-reach cuts.jsonl {}", arm.rig));
    for policy in [PLANNER, "--policy hybrid-ppo"] {
        let (status, out, _) = shell.run(&format!("{reach} {policy}"));
        assert!(status == 3 && out.lines().count() == 1 && out.contains(r#""status":"plan""#), "{out}");
    }
    shell.fails(&format!("{reach} --execute --policy rrt-connect"), 2, "name what to keep clear of");
    shell.fails(&format!("{reach} --execute --flow exact --policy hybrid-ppo"), 2, "needs a sim: rig");
    shell.fails(&format!("{reach} --execute").replace("site.json", "testbed"), 2, "testbed is not one");
    let origin = |[x, y, z, roll]: [f64; 4]| json!({"x": x, "y": y, "z": z, "roll": roll, "pitch": 0, "yaw": 0});
    let quarter = std::f64::consts::FRAC_PI_2;
    let taller = json!({"kinematics": {
        "shoulder": origin([0.0, 0.0, 0.1775, 0.0]), "upper_arm": origin([0.0, 0.0, 0.0, quarter]), "forearm": origin([-0.425, 0.0, 0.0, 0.0]),
        "wrist_1": origin([-0.3922, 0.0, 0.1333, 0.0]), "wrist_2": origin([0.0, -0.0997, 0.0, quarter]), "wrist_3": origin([0.0, 0.0996, 0.0, -quarter]),
    }});
    shell.write("taller.yaml", taller.to_string());
    shell.fails(
        &format!("{reach} --execute --calibration taller.yaml"),
        4,
        "is 15.0 mm and 0.0° from where our kinematics put it",
    );
    for (fault, cause) in
        [("in-use", "input_int_register_24 is in use"), ("protective-stop", "clear it on the pendant")]
    {
        arm.ask(&format!("fault {fault}"));
        std::thread::sleep(std::time::Duration::from_millis(200));
        shell.fails(&format!("{reach} --execute"), 4, cause);
        arm.ask("reset");
    }
    assert_eq!(arm.truth()["motions"], 0);
}

#[test]
fn a_step_into_a_keep_out_box_is_refused_and_the_arm_leaves() {
    let arm = Emulator::arm("--speed 1000 --lockstep");
    arm.edit_site(|site| {
        let front = site["arm"]["scene_from_base"][7].as_f64().unwrap() - 0.55;
        site["arm"]["keep_out"] = json!([[-9.0, -9.0, 0.0, 9.0, front, 9.0]]);
    });
    arm.shell.write("ahead.sh", r#"while read -r line; do echo '{"action": [0, 0, 0.5, 0, 0, 0]}'; done"#);
    let reach = &arm
        .shell
        .records(&format!("head -1 cuts.jsonl | ur5-reach {} --execute --policy 'exec:sh ahead.sh'", arm.rig))[0];
    assert!(reach["outcome"] == "unreachable" && reach["steps"] == 2, "{reach}");
    assert_eq!(
        Vec::from_iter(arm.journal().iter().map(|line| line["phase"].as_str())),
        [Some("ENTER"), Some("ENTER"), Some("LEAVE"), None]
    );
}
