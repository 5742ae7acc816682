//! The RTDE fields that the emulator has, and their types, as UR's RTDE guide lists them.

const OUTPUTS: [(&str, &str); 8] = [
    (
        "DOUBLE",
        "timestamp actual_execution_time speed_scaling target_speed_fraction actual_momentum actual_main_voltage \
         actual_robot_voltage actual_robot_current standard_analog_input0 standard_analog_input1 standard_analog_output0 \
         standard_analog_output1 io_current payload tcp_force_scalar joint_position_deviation_ratio collision_detection_ratio",
    ),
    (
        "VECTOR6D",
        "target_q target_qd target_qdd target_current target_moment actual_q actual_qd actual_current joint_control_output \
         actual_TCP_pose actual_TCP_speed actual_TCP_force target_TCP_pose target_TCP_speed tcp_offset joint_temperatures \
         actual_joint_voltage ft_raw_wrench payload_inertia actual_current_as_torque",
    ),
    ("VECTOR3D", "actual_tool_accelerometer elbow_position elbow_velocity payload_cog"),
    ("VECTOR6INT32", "joint_mode"),
    ("INT32", "robot_mode safety_mode safety_status"),
    (
        "UINT32",
        "runtime_state robot_status_bits safety_status_bits analog_io_types output_bit_registers0_to_31 output_bit_registers32_to_63",
    ),
    ("UINT64", "actual_digital_input_bits actual_digital_output_bits"),
    ("UINT8", "tool_output_mode"),
];

pub(super) fn output_type(name: &str) -> Option<&'static str> {
    let listed = OUTPUTS.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
    listed.map(|listed| listed.0).or_else(|| input_type(name)).or_else(|| register_type(name.strip_prefix("output_")?))
}

pub(super) fn input_type(name: &str) -> Option<&'static str> {
    register_type(name.strip_prefix("input_")?)
}

fn register_type(name: &str) -> Option<&'static str> {
    match name.split_once("_register_").and_then(|(kind, number)| Some((kind, number.parse::<u8>().ok()?)))? {
        ("int", ..48) => Some("INT32"),
        ("double", ..48) => Some("DOUBLE"),
        ("bit", 64..128) => Some("BOOL"),
        _ => None,
    }
}
