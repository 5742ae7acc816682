use billhook_logyard::{policy::tune, rig::*};
use rayon::prelude::*;
fn main() {
    let a: Vec<String> = std::env::args().collect();
    let site = billhook_site::Site::testbed();
    let (from, n): (u64, u64) = (a[2].parse().unwrap(), a[3].parse().unwrap());
    for heur in a[1].chars().map(|c| c == 'h') {
        let t0 = std::time::Instant::now();
        let eps: Vec<Vec<billhook_pipe::record::Cycle>> = (from..n)
            .collect::<Vec<_>>()
            .into_par_iter()
            .with_max_len(1)
            .map(|e| {
                let mut s = Scene::new(&site, PileRecipe { logs: 200, profile: None }, 900, e).unwrap();
                tune(&mut s, heur);
                s.trial.cycles().to_vec()
            })
            .collect();
        let m =
            |f: &dyn Fn(&Vec<billhook_pipe::record::Cycle>) -> f64| eps.iter().map(f).sum::<f64>() / eps.len() as f64;
        let ok = |e: &Vec<billhook_pipe::record::Cycle>| e.iter().filter(|c| c.held > Some(0)).count() as f64;
        if a.len() > 4 {
            for e in &eps {
                eprintln!(
                    "{:?} ko {} rem {:?}",
                    e.iter().map(|c| c.held.unwrap()).collect::<Vec<_>>(),
                    e.iter().map(|c| c.knocked_off.unwrap()).sum::<u64>(),
                    e.last().unwrap().remaining
                );
            }
        }
        eprintln!(
            "{} n {:.2} al {:.3} st {:.3} succ {:.1} cyc {:.1} full {:.0} ko {:.2} | {:.1} cyc/s",
            if heur { "heur" } else { "expert" },
            m(&|e| e.iter().map(|c| c.held.unwrap() as f64).sum::<f64>() / ok(e)),
            m(&|e| e.iter().filter_map(|c| c.alignment).sum::<f64>() / ok(e)),
            m(&|e| e.iter().filter_map(|c| c.stability).sum::<f64>() / ok(e)),
            m(&|e| 100.0 * ok(e) / e.len() as f64),
            m(&|e| e.len() as f64),
            m(&|e| if e.last().unwrap().remaining == Some(0) { 100.0 } else { 0.0 }),
            m(&|e| e.iter().map(|c| c.knocked_off.unwrap() as f64).sum()),
            m(&|e| e.len() as f64) * eps.len() as f64 / t0.elapsed().as_secs_f64()
        );
    }
}
