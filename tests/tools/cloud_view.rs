use crate::shell::Shell;

/// The mean place of the pixels of about this colour.
fn centre_of(png: &[u8], is_it: impl Fn([u8; 3]) -> bool) -> Option<[f64; 2]> {
    let mut reader = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut bytes).unwrap().width as usize;
    // The legend is at the left.
    let found: Vec<usize> =
        (0..bytes.len() / 3).filter(|&at| at % width > 250 && is_it(bytes.as_chunks().0[at])).collect();
    let mean =
        |part: &dyn Fn(usize) -> usize| found.iter().map(|&at| part(at) as f64).sum::<f64>() / found.len() as f64;
    (!found.is_empty()).then(|| [mean(&|at| at % width), mean(&|at| at / width)])
}

#[test]
fn from_plus_x_a_high_point_at_plus_y_is_yellow_and_at_the_upper_right() {
    let shell = Shell::new();
    shell.write_cloud("two.ply", &[], &[[0.0, 0.0, 0.0], [0.0, 1.0, 1.0]]);
    shell.ok("cloud-view two.ply --azimuth-deg 0 --elevation-deg 0 --width 1000 --height 500 -o two.png");
    let [x, y] = centre_of(&shell.read("two.png"), |[red, green, blue]| red > 240 && green > 220 && blue < 60).unwrap();
    assert!((x - 729.5).abs() < 1.0 && (y - 19.5).abs() < 1.0, "{x} {y}");
}

#[test]
fn each_policy_s_target_has_its_colour() {
    let shell = Shell::new();
    shell.write("t.csv", "policy,x,y,z,yaw\na,0,0,0,0\nb,0,1,0,0\n");
    shell.ok("cloud-view t.csv --azimuth-deg 0 --elevation-deg 0 --width 1200 --height 400 -o t.png");
    let [a, _] =
        centre_of(&shell.read("t.png"), |[red, green, blue]| red > 90 && green < red / 4 && blue < 10).unwrap();
    assert!(a < 450.0, "only the pin at the left is red, but the red's centre is at {a}");
}

#[test]
fn a_target_a_trial_and_a_reach_are_drawn() {
    let shell = Shell::new();
    shell.ok("export BILLHOOK_SITE=testbed
        crane-exec gaze --rig sim:p.json --logs 30 | cloud-crop | grasp-score --scores s.ply --format csv -o t.csv
        cloud-view s.ply -o bare.png; cloud-view s.ply t.csv -o target.png
        rollout logs --logs 30 -o trial.jsonl; cloud-view trial.jsonl -o trial.html; cloud-view trial.jsonl -o trial.png
        gen-tree -o tree.ply; gen-tree --cutpoints 1 | ur5-reach --scene tree.ply --paths paths.jsonl -o reach.jsonl
        cloud-view tree.ply reach.jsonl paths.jsonl -o reach.png");
    let has_red =
        |name| centre_of(&shell.read(name), |[red, green, blue]| red > 120 && green < red / 4 && blue < 10).is_some();
    assert_eq!(["bare.png", "target.png", "trial.png", "reach.png"].map(has_red), [false, true, true, true]);
    shell.fails(r#"sed 's/"seed":0/"seed":1/' trial.jsonl | cloud-view -o x.png"#, 1, "goes otherwise");
    shell.fails("cloud-view reach.jsonl -o x.png", 1, "give the scene's mesh");
}
