//! Whole JSON documents, such as sites and scenes.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Parses a document of format `version`.
pub fn parse_versioned<T: DeserializeOwned>(text: &str, version: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    // First, since a newer format's fields would give a misleading error.
    let found = serde_json::from_str::<Versioned>(text).context("is not a whole JSON object with a version")?.version;
    ensure!(found == version, "has format version {found}, and this build reads {version}; upgrade billhook");
    parse(text)
}

/// An error names the field and the line.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut source = serde_json::Deserializer::from_str(text);
    let parsed = serde_path_to_error::deserialize(&mut source).map_err(|error| anyhow!("{error}"))?;
    source.end()?;
    Ok(parsed)
}

pub fn within(field: &str, value: f64, range: RangeInclusive<f64>) -> Result<()> {
    let [low, high] = [range.start(), range.end()].map(|end| (end * 1e4).round() / 1e4);
    ensure!(range.contains(&value), "{field}: is {value}, outside {low} to {high}; check its unit");
    Ok(())
}
