use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

fn pages(folder: &Path) -> BTreeMap<String, String> {
    let page =
        |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
    fs::read_dir(folder).unwrap().map(|entry| page(entry.unwrap())).collect()
}

#[test]
fn the_man_pages_are_current() {
    let (committed, fresh) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("man"), tempfile::tempdir().unwrap());
    let folder = if std::env::var_os("WRITE_MAN").is_some() { &committed } else { fresh.path() };
    for command in billhook::cli::commands() {
        clap_mangen::generate_to(command, folder).unwrap();
    }
    assert!(pages(&committed) == pages(folder), "the man pages are stale; run `make man`");
}
