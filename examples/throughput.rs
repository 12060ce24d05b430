//! The engine's own throughput: calls `recall` from many threads with the queries on stdin, and prints the calls a second.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use rootnote::{Caller, Engine, Places, Request, Vault};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, folder, mode, threads] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: throughput VAULT MODE THREADS < queries".into());
    };
    let queries: Vec<_> = std::io::stdin().lines().collect::<Result<_, _>>()?;
    let places = Places::from_environment()?;
    let engine = Arc::new(Engine::open(&Vault::open(folder.as_ref(), places.clone())?)?);
    engine.keep_current();
    let caller = Caller::new(&places);
    let recall = |query: &String| {
        engine.call(Request::new("recall", serde_json::json!({ "query": query, "mode": mode }), caller.clone()))
    };
    queries.iter().take(20).try_for_each(|query| recall(query).map(drop))?;

    let (threads, next, started) = (threads.parse()?, AtomicUsize::new(0), Instant::now());
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some(query) = queries.get(next.fetch_add(1, Ordering::Relaxed)) {
                    recall(query).expect("every query is answered");
                }
            });
        }
    });
    println!("{}", queries.len() as f64 / started.elapsed().as_secs_f64());
    Ok(())
}
