//! Checks of the libraries against outside files, in the folder that `DATA` names. The tools' checks are in Python.

use std::path::PathBuf;

use billhook_logyard::crane::Kinematics;
use billhook_pipe::record::{Record, RecordReader};
use billhook_site::Site;
use glam::DVec3;

fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("DATA").expect("run `make check-outside`")).join(name)
}

#[test]
fn the_crane_s_kinematics_reproduce_the_logged_grapple_poses() {
    let (site, path) = (Site::testbed(), [data("crane/measured-joints-and-grapple.csv")]);
    let records: Vec<Record> = RecordReader::each(&path, &["slew"]).collect::<Result<_, _>>().unwrap();
    assert_eq!(records.len(), 3);
    for record in records {
        let number = |name| record.required(name, Record::number).unwrap();
        let joints = ["slew", "boom", "stick", "telescope", "yaw"].map(number).into();
        let pose = Kinematics(&site.crane).crane_from_grapple(&joints, number("hanger"), number("fork"));
        assert!(pose.translation.abs_diff_eq(DVec3::from(["x", "y", "z"].map(number)), 1e-5), "{pose}");
        assert!(pose.z_axis.abs_diff_eq(DVec3::from(["up_x", "up_y", "up_z"].map(number)), 1e-5), "{pose}");
    }
}
