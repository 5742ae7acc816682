use crate::shell::{Shell, body, numbers};

const YAML: &str =
    "height: 2\nwidth: 2\nd: [0.0, 0.0]\nk:\n- 2.0\n- 0\n- 0\n- 0\n- 4.0\n- 0\n- 0\n- 0\n- 1\n---\nheight: 9\n";

fn shell() -> Shell {
    let shell = Shell::new();
    shell.ok(concat!("cp '", env!("CARGO_MANIFEST_DIR"), "'/testdata/* ."));
    shell.write("camera.yaml", YAML);
    shell
}

#[test]
fn every_format_gives_its_points_from_a_file_and_twice_over_from_a_pipe() {
    let (shell, point, depths) = (shell(), "2 -0.5 0.25 1 2 3", ["1 0 2", "0 1 4"]);
    for (file, flags, expected) in [
        ("text.pcd", "", &[point; 3][..]),
        ("binary.pcd", "", &[point; 3]),
        ("compressed.pcd", "", &[point; 3]),
        ("depth.png", "--intrinsics camera.yaml", &depths),
        ("camera.mcap", "--topic points", &[point]),
        ("camera.db3", "--topic /points", &[point]),
        ("camera.mcap", "--topic /depth/image_rect_raw", &depths),
        ("camera.db3", "--topic /depth/image_rect_raw", &depths),
    ] {
        let (once, copies) =
            (shell.ok(&format!("cloud-crop {file} {flags} --ascii")), if file.starts_with("camera") { 1 } else { 2 });
        assert_eq!(body(&once), expected, "{file}");
        assert_eq!(
            shell.ok(&format!("cat {} | cloud-crop {flags} --ascii", [file].repeat(copies).join(" "))),
            once.repeat(copies)
        );
    }
}

#[test]
fn text_reads_however_it_was_saved_and_keeps_a_survey_s_millimetres() {
    let shell = Shell::new();
    for text in [
        "494494.663 4878134.831 -1.5\n1 2 3\n",
        "2\r\n494494.663\t4878134.831\t-1.5\r\n\r\n1\t2\t3",
        "Rack scan, 3 March\n\nName;Z;X;Y\na;-1,5;494494,663;4878134,831\n;;;\nb;3;1;2\n",
        "//X,Y,Z\n494494.663, 4878134.831, -1.5\n# moved\n1, 2, 3,\nnan,nan,nan\n",
        "494494,663 4878134,831 -1,5\n1 2 3\n",
    ] {
        shell.write("in.txt", text);
        assert_eq!(body(&shell.ok("cloud-crop in.txt --ascii")), ["494494.663 4878134.831 -1.5", "1 2 3"], "{text}");
    }
}

#[test]
fn a_site_places_the_same_point_from_any_unit_and_axes_and_converts_it_only_once() {
    let shell = shell();
    let placed = |script: &str| {
        numbers(&shell.records(&format!("{script} --site testbed --frame camera --info"))[0], ["x0", "y0", "z0"])
    };
    let expected = placed("echo 0.5 -0.25 2 | cloud-crop");
    for script in [
        "echo 500 250 -2000 | cloud-crop --unit mm --axes realsense-ply",
        "echo 200 -50 25 | cloud-crop --unit cm --axes ros | cloud-crop",
        "cloud-crop camera.mcap --topic points",
        "cloud-crop camera.mcap --topic points | cloud-crop",
    ] {
        assert!(placed(script).iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{script}");
    }
}

#[test]
fn a_lens_s_distortion_is_undone() {
    let shell = shell();
    // With k1 = 0.25 / 0.16, the ray at x = 0.4 is seen at 0.5.
    shell.write("lens.yaml", YAML.replace("d: [0.0", "d: [1.5625"));
    shell.fails("cloud-crop depth.png --intrinsics lens.yaml", 1, "--lens raw or --lens rectified");
    let [x] = numbers(&shell.records("cloud-crop depth.png --intrinsics lens.yaml --lens raw --info")[0], ["x1"]);
    assert!((x - 0.8).abs() < 1e-6, "{x}");
}

#[test]
fn a_turned_box_and_an_exclusion_keep_what_they_should() {
    let flags = "--box -2,-0.1,0,2,0.1,1 --box-yaw 0.4636 --exclude -2,-2,0,0,0,1 --ascii";
    let out = Shell::new()
        .ok(&format!("printf '1 0.5 0\n1 0 0\n1 -0.5 0\n-1 -0.5 0' | cloud-crop {flags} | cloud-crop --ascii"));
    assert!(body(&out) == ["1 0.5 0"] && out.contains("comment box_yaw 0.4636\n"), "{out}");
}

#[test]
fn bad_input_is_refused_with_its_place_and_cause() {
    let shell = shell();
    for (script, cause) in [
        ("head -c -20 binary.pcd | cloud-crop", "after 2 of the 4"),
        ("head -c -3 compressed.pcd | cloud-crop", "cut short"),
        ("sed 's/^\\(WIDTH\\|POINTS\\) 4/\\1 3/' text.pcd | cloud-crop", "more data follows"),
        ("sed 's/^POINTS 4/POINTS 5/' text.pcd | cloud-crop", "WIDTH times HEIGHT"),
        ("sed 's/^\\(WIDTH\\|POINTS\\) 4/\\1 99999999999/' compressed.pcd | cloud-crop", "promises 99999999999 points"),
        ("printf '1 2 3\n4 5' | cloud-crop", "line 2: has 2 values"),
        ("printf '1,2,3\n#DIV/0!,5,6' | cloud-crop", "line 2: x is"),
        ("printf '9\n1 2 3\n' | cloud-crop", "promises 9"),
        ("cloud-crop camera.yaml", "is not PLY, PCD"),
        ("cloud-crop preview.png --intrinsics camera.yaml", "8-bit"),
        ("cloud-crop depth.png", "--intrinsics"),
        ("cloud-crop depth.png --site testbed", "intrinsics are for 480 x 300"),
        ("head -c -20 depth.png | cloud-crop --intrinsics camera.yaml", "cut or damaged PNG"),
        ("cloud-crop camera.mcap --topic /zed", "/points (sensor_msgs/msg/PointCloud2)"),
        ("cloud-crop camera.db3", "choose one with --topic"),
        ("head -c 900 camera.mcap | cloud-crop", "cut or damaged bag"),
        ("head -c 9000 camera.db3 | cloud-crop --topic points", "cut or damaged bag"),
    ] {
        shell.fails(script, 1, cause);
    }
}
