use std::time::Instant;

use serde_json::json;

use crate::emulator::{Emulator, wait_for};
use crate::shell::{Shell, numbers};

pub const TARGET: &str = r#"echo '{"x":-4.3,"y":2,"z":-1.2,"yaw":0}'"#;

#[test]
fn the_readme_s_loop_clears_a_pile_and_judges_its_empty_cycles_without_counting() {
    let crane = Emulator::crane("--logs 60 --speed 300");
    let rig = crane.rig.replace("--site site.json ", "") + " --execute";
    let cycles = crane.shell.records(&format!(
        "export BILLHOOK_SITE=site.json
         while crane-exec gaze {rig} | cloud-crop | grasp-score | crane-exec grasp {rig}; do :; done 2>ending | tee trial.jsonl"
    ));
    crane.shell.ok("grep -q 'only the rack is left' ending");
    let [remaining, deposited, breaches] = numbers(&crane.truth(), ["remaining", "deposited", "breaches"]);
    assert!(remaining == 0.0 && deposited >= 58.0 && breaches == 0.0, "{}", crane.truth());
    assert!(cycles.iter().all(|cycle| cycle["deposited"].is_null() && cycle["inventory"].is_null()));
    assert!(cycles[..3].iter().all(|cycle| cycle["empty"] == false), "{cycles:?}");
    let row = &crane.shell.records("trial-report trial.jsonl --format json")[0];
    assert!(row["clear_pct"].is_null() && row["success_pct"].as_f64() > Some(50.0), "{row}");

    // Each load is let go higher over a bin than the first one there was.
    let fills: Vec<_> =
        crane.journal().into_iter().map(|line| line["note"]["fill"].clone()).filter(|fill| fill["bin"] == 0).collect();
    assert!(
        (numbers(&fills[0], ["z"])[0] + 0.2).abs() < 0.08 && numbers(&fills[1], ["z"]) > numbers(&fills[0], ["z"]),
        "{fills:?}"
    );
    assert!(
        crane
            .shell
            .ok(&format!("crane-exec gaze {} --execute | head -c 200 | grep -a id", crane.rig))
            .contains("s0e1g1")
    );
}

#[test]
fn an_operator_s_counts_become_deposited() {
    let crane = Emulator::crane("--logs 30 --speed 300");
    crane.edit_site(|site| {
        site["yard"]["count"] = site["yard"]["capture"].as_str().unwrap().replace(" cloud", " count").into()
    });
    crane.shell.fails(&format!("crane-exec trial {} --execute", crane.rig), 2, "--logs");
    let cycles = crane.shell.records(&format!("crane-exec trial {} --execute --logs 30", crane.rig));
    assert_eq!(
        cycles.iter().map(|cycle| numbers(cycle, ["deposited"])[0]).sum::<f64>(),
        numbers(&crane.truth(), ["deposited"])[0]
    );
}

#[test]
fn nothing_moves_without_leave_a_site_of_its_own_and_a_clear_path() {
    let crane = Emulator::crane("--logs 9 --speed 300");
    let (shell, rig) = (&crane.shell, &crane.rig);
    for command in [
        format!("crane-exec gaze {rig}"),
        format!("{TARGET} | crane-exec grasp {rig}"),
        format!("crane-exec trial {rig}"),
    ] {
        let (status, out, _) = shell.run(&command);
        assert!(status == 3 && out.lines().count() == 1 && out.contains(r#""status":"plan""#), "{command}: {out}");
    }
    let grasp = format!("{TARGET} | crane-exec grasp {rig} --execute");
    shell.fails(&grasp.replace("site.json", "testbed"), 2, "testbed is not one");
    shell.fails("crane-exec gaze --site site.json --rig exec:cat --execute", 1, "only a rig on loopback");
    shell.fails(&grasp.replace("{", r#"{"id":"s0e0g7","#), 1, "used up");
    crane.edit_site(|site| site["yard"]["keep_out"] = json!([[-0.3, 4.0, -1.0, 0.3, 4.5, 0.0]]));
    shell.fails(&grasp, 1, "in LOWER: the crane or its load would enter yard.keep_out[0]");
    crane.edit_site(|site| (site["yard"]["keep_out"], site["crane"]["slew"]["max"]) = (json!([]), json!(3.0)));
    shell.fails(&grasp.replace(r#""y":2"#, r#""y":-1.2"#), 1, "outside -1.745 to 1.745");
    assert_eq!(crane.truth()["motions"], 0);
}

#[test]
fn a_second_process_is_refused_and_a_signal_stops_the_first_until_it_is_recovered() {
    let crane = Emulator::crane("--logs 9 --speed 0.5");
    let (shell, gaze) = (&crane.shell, format!("crane-exec gaze {} --execute", crane.rig));
    let mut first = shell.command(&format!("exec {gaze} >/dev/null 2>messages")).spawn().unwrap();
    wait_for(|| crane.truth()["moving"] == true);
    shell.fails(&gaze, 1, "another process holds this machine");
    shell.ok(&format!("kill -INT {}", first.id()));
    assert_eq!((first.wait().unwrap().code(), &crane.truth()["moving"]), (Some(4), &json!(false)));
    shell.fails(&gaze, 4, "ends in GAZE (GAZE: a signal came)");
    let state = &shell.records(&format!("crane-exec recover {}", crane.rig))[0];
    assert!(state["phase"] == "GAZE" && (0.49..1.1).contains(&numbers(state, ["slew"])[0]), "{state}");
    shell.fails(&format!("set -o pipefail; {gaze} | sleep 0.5"), 4, "the output pipe was closed");
}

#[test]
fn silence_is_reported_within_three_seconds() {
    let crane = Emulator::crane("--logs 9");
    crane.edit_site(|site| site["yard"]["plc"]["status_port"] = json!(30306));
    let began = Instant::now();
    crane.shell.fails(&format!("crane-exec gaze {} --execute", crane.rig), 4, "no status came");
    assert!(began.elapsed().as_secs() < 10, "it waits two seconds, and the rest is for a busy computer");
}

#[test]
fn the_manual_s_bridge_runs_a_cycle_and_its_fault_stops_one() {
    let shell = Shell::new();
    shell.write("bridge.sh", include_str!("../../docs/bridge.sh"));
    shell.ok("crane-exec gaze --rig sim:pile.json --logs 9 -o view.ply; echo '[1.1205,0.7871,-0.9198,0.13,0]' >joints.json
              rig-sim crane --print-site | sed 's/\"emulated\": true/\"emulated\": false/; s/\"capture\": .*/\"capture\": \"cat view.ply\",/' >site.json");
    let rig = "--site site.json --rig 'exec:sh bridge.sh' --execute";
    let cycle = &shell.records(&format!(
        "crane-exec gaze {rig} | cloud-crop --site site.json | grasp-score | crane-exec grasp {rig}"
    ))[0];
    assert!(cycle["cycle"] == 1 && cycle["empty"] == true, "{cycle}");
    shell.ok("sed -i 's/^ *\\*\\(.\"close\".\\)\\*).*/*\\1*) fault=\\\\\"jammed\\\\\" ;;/' bridge.sh");
    shell.fails(&format!("{TARGET} | crane-exec grasp {rig}"), 4, "CLOSE: the bridge reports a fault: jammed");
}
