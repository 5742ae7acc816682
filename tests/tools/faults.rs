//! A seeded campaign of faults and kills on both emulators. `make faults` runs 1,000 cases.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use billhook_pipe::seed::hash;
use serde_json::Value;

use crate::emulator::{Emulator, wait_for};
use crate::real_arm::PLANNER;
use crate::real_crane::TARGET;
use crate::shell::numbers;

/// Cases mostly wait, so several run at once on any computer.
const LANES: u64 = 4;
const PHASES: [&str; 10] = ["HOVER", "ALIGN", "DESCEND", "CLOSE", "LIFT", "CARRY", "LOWER", "RELEASE", "RISE", "GAZE"];

struct Campaign<'a> {
    start: fn() -> Emulator,
    /// The tool, and its command without the rig.
    command: [&'a str; 2],
    /// Faults of the emulator's, and signals.
    mishaps: &'a [&'a str],
    phases: &'a [&'a str],
    /// About how long the machine moves.
    seconds: f64,
    check: fn(&Value, &[Value]),
}

impl Campaign<'_> {
    /// Gives how many cases ended in each way.
    fn run(&self) -> BTreeMap<String, u32> {
        let cases =
            std::env::var("FAULTS").map_or(2 * self.mishaps.len() as u64, |count| count.parse::<u64>().unwrap() / 2);
        let tally = Mutex::new(BTreeMap::new());
        std::thread::scope(|scope| {
            for lane in 0..LANES {
                let tally = &tally;
                scope.spawn(move || {
                    let machine = (self.start)();
                    for case in (lane..cases).step_by(LANES as usize) {
                        let ending = self.case(&machine, case);
                        *tally.lock().unwrap().entry(ending).or_default() += 1;
                    }
                });
            }
        });
        let tally = tally.into_inner().unwrap();
        println!("{cases} cases: {tally:#?}");
        if cases >= 500 {
            assert!(self.phases.iter().all(|phase| tally.contains_key(&format!("KILL in {phase}"))));
        }
        tally
    }

    fn case(&self, machine: &Emulator, case: u64) -> String {
        let (mishap, [tool, command]) = (self.mishaps[case as usize % self.mishaps.len()], self.command);
        let (shell, share) = (&machine.shell, (hash(6, case) % 1000) as f64 / 1000.0);
        let (is_signal, before) = (mishap.starts_with(char::is_uppercase), machine.journal());
        if !is_signal {
            machine.ask(&format!("fault {mishap}@{}", share * self.seconds));
        }
        // Each case is a trial of its own, since grasps at one place soon come up empty.
        let command = format!("EPISODE={case}; exec {tool} {command} {} --execute", machine.rig);
        let mut run: Child = shell.command(&command).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        if is_signal {
            let phase = self.phases[(hash(7, case) % self.phases.len() as u64) as usize];
            let lines = || machine.journal().split_off(before.len());
            wait_for(|| run.try_wait().unwrap().is_some() || lines().iter().any(|line| line["phase"] == phase));
            std::thread::sleep(Duration::from_secs_f64(share * share * 0.04));
            if mishap == "KILL" {
                run.kill().unwrap()
            } else {
                drop(shell.run(&format!("kill -{mishap} {}", run.id())))
            }
        }
        let output = run.wait_with_output().unwrap();
        let (status, context) =
            (output.status.code(), format!("case {case}, {mishap}: {}", String::from_utf8_lossy(&output.stderr)));
        assert!(matches!(status, Some(0 | 3 | 4)) || (is_signal && status.is_none()), "{status:?} in {context}");
        assert!(
            status.is_none() || machine.truth()["moving"] == false,
            "it ended before the machine was at rest, in {context}"
        );
        wait_for(|| machine.truth()["moving"] == false);

        // No line is lost, and every record that was printed is there.
        let (journal, printed) = (machine.journal(), String::from_utf8(output.stdout).unwrap());
        assert_eq!(journal[..before.len()], before[..], "{context}");
        let new = &journal[before.len()..];
        assert!(printed.lines().count() <= new.iter().filter(|line| line["at_rest"] == true).count(), "{context}");
        let (truth, left) = (
            machine.truth(),
            new.iter().rev().take_while(|line| line["at_rest"] != true).find_map(|line| line["phase"].as_str()),
        );
        (self.check)(&truth, &journal);
        assert!(left.is_none() || status != Some(0), "{context}");

        machine.ask("reset");
        if left.is_some() {
            shell.fails(&command, 4, "nothing may move");
            wait_for(|| shell.run(&format!("{tool} recover {}", machine.rig)).0 == 0);
        }
        assert_eq!(machine.truth()["motions"], truth["motions"], "something moved by itself, in {context}");
        match left {
            Some(phase) if mishap == "KILL" => format!("KILL in {phase}"),
            Some(_) => format!("{mishap}: stopped"),
            None => format!("{mishap}: {}", if status == Some(4) { "refused or ended at rest" } else { "no harm" }),
        }
    }
}

#[test]
fn the_crane_passes_no_limit_repeats_no_motion_and_moves_only_as_journalled() {
    let start = || {
        let crane = Emulator::crane("--logs 12 --speed 150");
        crane.shell.ok(&format!("{TARGET} >target.json"));
        crane
    };
    let check = |truth: &Value, journal: &[Value]| {
        let [motions, repeats, breaches] = numbers(truth, ["motions", "repeats", "breaches"]);
        let announced = journal.iter().filter(|line| line["event"] == "motion").count() as f64;
        assert!(motions <= announced && repeats == 0.0 && breaches == 0.0, "{truth} after {announced} lines");
    };
    let mishaps =
        ["KILL", "loss", "delay", "KILL", "duplicate", "nack", "stall", "joystick", "restart", "TERM", "KILL"];
    let tally = Campaign {
        start,
        command: ["crane-exec", "grasp target.json --episode $EPISODE"],
        mishaps: &mishaps,
        phases: &PHASES,
        seconds: 60.0,
        check,
    }
    .run();
    assert!(
        ["loss", "nack", "joystick", "restart"].iter().all(|fault| tally.contains_key(&format!("{fault}: stopped")))
    );
}

#[test]
fn the_arm_keeps_its_speed_and_is_at_rest_within_a_fifth_of_a_second_of_a_lost_link() {
    let start = || {
        let arm = Emulator::arm("--speed 40 --lockstep");
        arm.shell.ok("head -1 cuts.jsonl >one.jsonl");
        arm
    };
    let check = |truth: &Value, _: &[Value]| {
        let [fastest, unfed_s, contacts] = numbers(truth, ["fastest", "unfed_seconds", "contacts"]);
        assert!(fastest < 0.4 && unfed_s < 0.2 && contacts == 0.0, "{truth}");
    };
    let (mishaps, command) = (
        ["KILL", "loss", "delay", "stall", "protective-stop", "KILL", "restart", "INT", "in-use"],
        format!("one.jsonl {PLANNER}"),
    );
    let tally = Campaign {
        start,
        command: ["ur5-reach", &command],
        mishaps: &mishaps,
        phases: &["ENTER", "LEAVE"],
        seconds: 6.0,
        check,
    }
    .run();
    assert!(
        ["loss", "delay", "protective-stop", "restart"]
            .iter()
            .all(|fault| tally.contains_key(&format!("{fault}: stopped")))
    );
}
