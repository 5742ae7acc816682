use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::shell::{Shell, numbers};

#[test]
fn relabelling_follows_equation_2_and_a_second_pass_changes_nothing() {
    let shell = Shell::new();
    shell.write("in.csv", "note,z\nhigh,-0.5\nlow,-1.2\n");
    let once = shell.ok("relabel-depth in.csv --log-radius 0.125");
    assert_eq!(once, "note,z,z_raw\nhigh,-0.625,-0.5\nlow,-1.2,-1.2\n");
    assert_eq!(once, shell.ok("relabel-depth in.csv | relabel-depth --log-radius 0.125"));
}

#[test]
fn training_learns_and_gives_one_model_whatever_the_threads_and_kills() {
    const TRAIN: &str = "train-policy logs --method bc demos/labels.jsonl --epochs 12 --patience 12 --batch 4";
    let shell = Shell::new();
    shell.ok("rollout logs --policy expert --logs 40 --episodes 4 --record demos >/dev/null
        relabel-depth demos/demos.jsonl -o demos/labels.jsonl");
    let curve = shell.records(&format!("{TRAIN} --threads 1 -o whole.onnx"));
    assert!(numbers(&curve[11], ["loss"])[0] < numbers(&curve[0], ["loss"])[0] - 1.0, "{curve:?}");

    let mut run = shell.command(&format!("exec {TRAIN} -o resumed.onnx")).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    run.kill().and_then(|()| run.wait()).unwrap();
    shell.fails(&format!("{TRAIN} --seed 5 -o resumed.onnx"), 1, "other settings");
    assert_eq!(shell.records(&format!("{TRAIN} --threads 3 -o resumed.onnx")), curve);
    assert!(shell.read("whole.onnx") == shell.read("resumed.onnx"));
    assert_eq!(shell.records("grasp-score demos/s0e0c1.ply --policy whole.onnx")[0]["status"], "ok");
}
