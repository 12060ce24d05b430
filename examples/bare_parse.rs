//! The floor for indexing code: reads the files named on stdin and has tree-sitter parse them, on all cores.

use rayon::prelude::*;

fn main() -> std::io::Result<()> {
    let paths: Vec<_> = std::io::stdin().lines().collect::<Result<_, _>>()?;
    let parse = |parser: &mut tree_sitter::Parser, path: &String| {
        let language = match path.rsplit('.').next() {
            Some("js" | "jsx" | "mjs" | "cjs") => tree_sitter_javascript::LANGUAGE,
            Some("ts" | "mts" | "cts") => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Some("tsx") => tree_sitter_typescript::LANGUAGE_TSX,
            Some("go") => tree_sitter_go::LANGUAGE,
            Some("py") => tree_sitter_python::LANGUAGE,
            Some("rs") => tree_sitter_rust::LANGUAGE,
            _ => return Ok(0),
        };
        parser.set_language(&language.into()).map_err(std::io::Error::other)?;
        Ok(parser.parse(std::fs::read(path)?, None).map_or(0, |tree| tree.root_node().end_position().row))
    };
    let lines: std::io::Result<usize> = paths.par_iter().map_init(tree_sitter::Parser::new, parse).sum();
    println!("{}", lines?);
    Ok(())
}
