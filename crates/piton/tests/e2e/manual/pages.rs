//! The pages, cut into headings and code blocks.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{REPOSITORY, files_below};

pub struct Page {
    /// Its path in the repository.
    pub name: String,
    pub text: String,
    /// The text outside its blocks.
    pub prose: String,
    pub headings: Vec<String>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub language: String,
    pub heading: String,
    pub text: String,
}

pub fn pages() -> Vec<Page> {
    let root = Path::new(REPOSITORY);
    let files = [vec![root.join("README.md")], files_below(&root.join("docs"))].concat();
    let page = |file: &PathBuf| {
        Page::new(file.strip_prefix(root).unwrap().to_str().unwrap(), &fs::read_to_string(file).unwrap())
    };
    files.iter().filter(|file| file.extension().is_some_and(|kind| kind == "md")).map(page).collect()
}

impl Page {
    pub fn new(name: &str, text: &str) -> Page {
        let (mut prose, mut headings, mut blocks) = (String::new(), Vec::<String>::new(), Vec::new());
        for (place, part) in text.split("```").enumerate() {
            if place % 2 == 0 {
                prose += part;
                let titles = part.lines().filter(|line| line.starts_with('#'));
                headings.extend(titles.map(|line| line.trim_start_matches(['#', ' ']).to_owned()));
            } else {
                let (language, text) = part.split_once('\n').unwrap();
                let heading = headings.last().cloned().unwrap_or_default();
                blocks.push(Block { language: language.to_owned(), heading, text: text.to_owned() });
            }
        }
        Page { name: name.to_owned(), text: text.to_owned(), prose, headings, blocks }
    }
}
