use crate::shell::{Shell, numbers};

const TRIALS: &str = "policy,episode,cycle,inventory,deposited,stability
a,1,2,20,0,
a,0,1,20,12,0.9
a,0,2,20,0,
a,0,3,20,7,0.8
a,0,4,20,1,0.7
a,1,1,20,10,0.4
";

#[test]
fn the_figures_are_those_worked_by_hand() {
    let shell = Shell::new();
    shell.write("t.csv", TRIALS);
    let names = ["logs_per_grasp", "stability", "success_pct", "full_pct", "clear_pct", "cycles"];
    for (flag, expected) in
        [("", [25.0 / 3.0, 0.6, 62.5, 50.0, 75.0, 3.0]), ("--pooled", [7.5, 0.7, 200.0 / 3.0, 50.0, 75.0, 6.0])]
    {
        let row = &shell.records(&format!("trial-report t.csv --format json {flag}"))[0];
        assert!(numbers(row, names).iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{row}");
        assert!(row["alignment"].is_null());
    }
    assert_eq!(numbers(&shell.records("trial-report t.csv --format json")[0], ["c95", "cycles_sd"]), [3.0, 1.0]);
}

#[test]
fn a_check_is_silent_unless_it_fails() {
    let shell = Shell::new();
    shell.write("t.csv", TRIALS);
    assert_eq!(shell.ok("trial-report t.csv --check 'episodes>=2' --check 'full_pct>=50'"), "");
    shell.fails("trial-report t.csv --check 'full_pct>=98'", 1, "full_pct is 50");
    shell.fails("trial-report t.csv --check 'alignment>0'", 1, "null");
    shell.fails("trial-report t.csv --check 'ful>0'", 2, "no column");
}

#[test]
fn records_that_cannot_be_one_trial_s_are_named_with_their_line() {
    let shell = Shell::new();
    for (row, cause) in
        [("a,0,3,20,0,", "t.csv:8: cycle 3"), ("a,1,3,20,11,", "t.csv:8: 21 logs"), ("a,1,3,9,1,", "inventory is 9")]
    {
        shell.write("t.csv", format!("{TRIALS}{row}\n"));
        shell.fails("trial-report t.csv", 1, cause);
    }
}
