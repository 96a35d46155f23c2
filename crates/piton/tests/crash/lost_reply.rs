//! The connection to a server breaks at each `COMMIT` in turn, and piton cannot tell whether the server got it.

use piton_testkit::Loss;

use crate::scenarios::{self, Known};
use crate::world::{Engine, FAILED, World};

fn expect_resumes(known: Known) {
    let engines =
        [Engine::Postgres, Engine::SqlServer, Engine::MariaDb].into_iter().filter(|engine| !engine.is_missing());
    engines.for_each(|engine| expect_resumes_on(&known, engine));
}

fn expect_resumes_on(known: &Known, engine: Engine) {
    let (reference, _) = World::reference(&known.scenario, engine);
    known.verify(&reference);
    for loss in [Loss::Reply, Loss::Request] {
        for nth in 1.. {
            let mut world = World::new(&known.scenario, engine);
            let proxy = world.connect_through_proxy(nth, loss);
            let attempt = world.run(None);
            if proxy.commits() < nth {
                world.expect(&attempt, &[0]);
                assert!(nth > 2, "the proxy saw only {} commits", proxy.commits());
                break;
            }
            world.expect(&attempt, &[0, FAILED]);
            world.expect_resume(&reference);
        }
    }
}

#[test]
fn sql_steps() {
    expect_resumes(scenarios::sql_chain());
}

#[test]
fn container_transaction() {
    expect_resumes(scenarios::transaction());
}

#[test]
fn flow() {
    expect_resumes(scenarios::into_tables_and_file(10));
}
