use crate::shell::{Shell, numbers};

const BATCH: &str = "rollout logs --policy heuristic --logs 25 --episodes 4 --seed 7";

#[test]
fn threads_and_shards_change_no_byte() {
    let shell = Shell::new();
    let whole = shell.ok(&format!("{BATCH} --threads 1"));
    assert_eq!(whole, shell.ok(&format!("{BATCH} --threads 3")));
    assert_eq!(
        shell.ok(&format!("{BATCH} | sort")),
        shell.ok(&format!("for i in 0 1 2; do {BATCH} --shard $i/3; done | sort"))
    );
    assert_ne!(whole, shell.ok(&BATCH.replace('7', "8")));
}

#[test]
fn every_log_is_accounted_for_in_every_cycle() {
    let mut before = 0.0;
    for record in Shell::new().records("rollout logs --policy expert --logs 60 --episodes 5") {
        let [cycle, held, knocked_off, remaining] = numbers(&record, ["cycle", "held", "knocked_off", "remaining"]);
        assert_eq!(if cycle == 1.0 { 60.0 } else { before }, held + knocked_off + remaining);
        assert_eq!(record["alignment"].is_null(), held == 0.0);
        before = remaining;
    }
}

#[test]
fn a_program_that_runs_the_heuristic_plays_as_the_heuristic() {
    let shell = Shell::new();
    let play = |policy: &str| {
        let cycles = shell.records(&format!("rollout logs --logs 25 --episodes 2 --policy '{policy}'"));
        cycles.iter().map(|cycle| numbers(cycle, ["x", "y", "z", "yaw", "held"])).collect::<Vec<_>>()
    };
    assert_eq!(play("heuristic"), play("exec:grasp-score --site testbed --policy heuristic"));
}

#[test]
fn in_the_field_every_empty_cycle_has_a_cause_and_three_in_a_row_end_the_episode() {
    const AT_THE_SKY: &str = r#"--policy 'exec:grasp-score --site testbed | relabel-depth --floor 0'"#;
    let shell = Shell::new();
    let cycles = shell.records(&format!("rollout logs --conditions field --logs 30 {AT_THE_SKY}"));
    assert!(cycles.len() == 3 && cycles.iter().all(|cycle| cycle["held"] == 0 && cycle["cause"].is_string()));

    shell.ok("rollout logs --conditions field --logs 30 -o field.jsonl; cloud-view field.jsonl -o replay.png
        trial-report field.jsonl --check full_pct=100");
    assert_eq!(
        shell.ok("crane-exec trial --rig sim:pile.json --conditions field --logs 30").into_bytes(),
        shell.read("field.jsonl")
    );
    shell.fails("crane-exec gaze --rig sim:pile.json --conditions paper", 1, "other --conditions");
}
