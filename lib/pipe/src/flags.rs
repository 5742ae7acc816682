//! Parsers for numeric flags. Rust's own takes `nan` and `inf`.

pub fn finite(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a finite number, such as 0.25")
}

pub fn not_negative(text: &str) -> Result<f64, &'static str> {
    finite(text).and_then(|number| if number >= 0.0 { Ok(number) } else { Err("it can't be negative") })
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    finite(text).and_then(|number| if number > 0.0 { Ok(number) } else { Err("it must be above 0") })
}
