use crate::shell::{Shell, numbers};

const HEADER: &str = "x,y,z,bx,by,bz";

#[test]
fn a_tree_is_reached_as_a_mesh_a_cloud_and_on_a_rig() {
    let shell = Shell::new();
    shell.ok("gen-tree --cutpoints 8 -o cuts.jsonl; gen-tree -o mesh.ply; gen-tree --ascii -o text.ply; cloud-crop mesh.ply -o cloud.ply");
    for flags in [
        "--scene mesh.ply",
        "--scene cloud.ply",
        "--architecture v-trellis",
        "--rig sim:a.json",
        "--rig sim:b.json --scene mesh.ply",
    ] {
        shell.ok(&format!("ur5-reach cuts.jsonl --policy rrt-connect {flags} | trial-report --check episodes=8 --check success_pct=100"));
    }
    assert_eq!(shell.records("ur5-reach cuts.jsonl --scene text.ply").len(), 8);
    assert_eq!(shell.records("ur5-reach cuts.jsonl --policy rrt-connect --rig sim:b.json")[0]["episode"], 8);
    shell.fails("ur5-reach cuts.jsonl --rig sim:a.json --architecture ufo", 1, "was made with another");
}

#[test]
fn a_path_ends_with_the_cutter_at_the_cutpoint_and_a_hopeless_one_gives_its_reason() {
    let shell = Shell::new();
    shell.write("base.txt", "1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1");
    shell.write("scene.json", r#"[{"shape": "sphere", "position": [0.6, 0.5, 0.3], "radius": 0.15}]"#);
    shell
        .write("cuts.csv", format!("id,{HEADER}\nfar,0,3,0,1,0,0\nburied,0.6,0.5,0.3,1,0,0\nfree,0.1,0.7,0.4,0,0,2\n"));
    let reaches = shell.records("ur5-reach cuts.csv --scene scene.json --base base.txt --paths paths.jsonl");
    assert!(reaches[0]["reason"].as_str().unwrap().contains("beyond the arm's reach"));
    assert!(reaches[1]["reason"].as_str().unwrap().contains("no room"));
    assert_eq!([&reaches[1]["outcome"], &reaches[2]["outcome"]], ["unreachable", "success"]);

    let path = &shell.records("cat paths.jsonl")[0];
    let end = path["joints"].as_array().unwrap().last().unwrap().to_string();
    let flange = &shell.records(&format!(
        "printf 'q0,q1,q2,q3,q4,q5\n{}' | ur5-reach --fk --format json",
        end.trim_matches(['[', ']'])
    ))[0];
    let turn = glam::DQuat::from_array(numbers(flange, ["qx", "qy", "qz", "qw"]));
    let mouth = glam::DVec3::from(numbers(flange, ["x", "y", "z"])) + turn * glam::dvec3(0.0, 0.005, 0.2038);
    assert!(path["id"] == "free" && mouth.distance(glam::dvec3(0.1, 0.7, 0.4)) <= 0.07);
    assert!((turn * glam::DVec3::X).z.abs() >= 30_f64.to_radians().cos());
}

#[test]
fn bad_input_is_named() {
    let shell = Shell::new();
    shell.write("base.txt", "1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1");
    shell.write(
        "wall.json",
        r#"{"obstacles": [{"shape": "capsule", "a": [-1, 0.4, 0.63], "b": [1, 0.4, 0.63], "radius": 0.01}]}"#,
    );
    shell.ok("gen-tree | cloud-crop --scale 1000 -o mm.ply; echo '[]' >empty.json");
    for (rows, flags, cause) in [
        ("\n0,0.7,0.4,0,0,0", "--scene empty.json", ":2: bx, by, bz is zero"),
        (",q0,q1,q2,q3,q4,q5\n0,0.7,0.4,1,0,0,-90,-120,120,-180,-90,0", "--scene empty.json", "if that is degrees"),
        (",q0,q1,q2,q3,q4,q5\n0,0.7,0.4,1,0,0,0,1,0,0,0,0", "--scene empty.json", "touches the cart"),
        (
            "\n0,0.7,0.4,1,0,0",
            "--scene wall.json --base base.txt",
            "the start is in collision: the tool touches the scene",
        ),
        ("\n0,0.7,0.4,1,0,0", "--scene mm.ply", "millimetres"),
        ("\n0,0.7,0.4,1,0,0", "--scene base.txt", "neither PLY nor"),
    ] {
        shell.fails(&format!("echo '{HEADER}{rows}' | ur5-reach {flags}"), 1, cause);
    }
}

#[test]
fn a_rollout_is_the_same_on_any_threads_and_shards() {
    let shell = Shell::new();
    let whole = shell.ok("rollout prune --policy rrt-connect --episodes 9 --threads 1");
    let odd: Vec<&str> = whole.lines().skip(1).step_by(2).collect();
    assert_eq!(
        shell.ok("rollout prune --policy rrt-connect --episodes 9 --threads 3 --shard 1/2").lines().collect::<Vec<_>>(),
        odd
    );
}
