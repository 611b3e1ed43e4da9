use livepool::{Pool, RegisterError, Registry, State};

use crate::support::*;
use crate::{File, sizes};

#[test]
fn a_registry_keeps_its_pools_alive_until_they_are_removed() {
    let (registry, ended) = (Registry::new(), Counter::default());
    registry
        .register(
            Pool::builder("a")
                .on_terminated(ended.task())
                .build()
                .unwrap(),
        )
        .unwrap();
    assert_eq!(registry.get("a").unwrap().state(), State::Running);
    drop(registry.remove("a").unwrap());
    assert_eq!(ended.get(), 1);
    assert!(registry.get("a").is_none() && registry.remove("a").is_none());
}

#[test]
fn a_name_is_free_again_only_when_its_pool_has_terminated() {
    let registry = Registry::new();
    let first = registry.pool(sized(1, 1, 1)).unwrap();
    let (gate, second) = (occupy(&first, 1), sized(2, 2, 1).build().unwrap());
    first.shutdown();
    let taken = RegisterError::NameTaken("test".into());
    assert_eq!(registry.register(second.clone()).unwrap_err(), taken);
    assert_eq!(registry.pool(sized(2, 2, 1)).unwrap_err(), taken);
    gate.open();
    finish(&first);
    registry.register(second).unwrap();
    assert_eq!(sizes(&registry.get("test").unwrap()), (2, 2));
    first.update(|it| it.max_size = 9).unwrap();
    assert!(registry.history().is_empty());
}

#[test]
fn a_pool_is_in_one_registry_at_a_time() {
    let [first, second, third] = [(); 3].map(|()| Registry::new());
    let pool = first.pool(sized(1, 1, 1)).unwrap();
    let refusal = second.register(pool.clone()).unwrap_err();
    assert_eq!(refusal, RegisterError::AlreadyRegistered("test".into()));
    assert!(second.pools().is_empty());
    second.register(first.remove("test").unwrap()).unwrap();
    drop(second);
    third.register(pool.clone()).unwrap();
    pool.update(|it| it.max_size = 2).unwrap();
    assert_eq!((first.history().len(), third.history().len()), (0, 1));
}

#[test]
fn an_adopted_pool_follows_the_document_and_keeps_its_overrides() {
    let file = File::new("[defaults]\ncore_size = 3\nmax_size = 4");
    let (registry, pool) = (file.open(), Pool::builder("a").build().unwrap());
    pool.update(|it| it.max_size = 5000).unwrap();
    registry.register(pool.clone()).unwrap();
    assert_eq!(sizes(&pool), (3, 5000));
    file.publish(&registry, "[pools.a]\ncore_size = 5\nmax_size = 6");
    assert_eq!(sizes(&pool), (5, 6));
}

#[test]
fn code_completes_a_declared_pool_once() {
    let (registry, starts) = (
        File::new("[pools.a]\n[pools.used]").open(),
        Counter::default(),
    );
    let early = registry.get("a").unwrap();
    let builder = |name| {
        Pool::builder(name)
            .max_size(77)
            .on_thread_start(starts.task())
    };
    registry.pool(builder("a")).unwrap();
    early.submit(|| {}).unwrap().join().unwrap();
    assert_eq!((early.settings().max_size, starts.get()), (77, 1));
    assert_eq!(
        registry.pool(builder("a")).unwrap_err(),
        RegisterError::NameTaken("a".into())
    );

    let used = registry.get("used").unwrap();
    used.prestart();
    let refusal = registry.pool(builder("used")).unwrap_err();
    assert_eq!(refusal, RegisterError::AlreadyUsed("used".into()));
    assert_ne!(used.settings().max_size, 77);
    registry.pool(Pool::builder("used").max_size(77)).unwrap();
    assert_eq!(used.settings().max_size, 77);
}

#[test]
fn invalid_values_from_code_are_refused_even_under_an_entry() {
    let registry = File::new("[pools.test]\ncore_size = 1\nmax_size = 1").open();
    assert!(matches!(
        registry.pool(sized(3, 2, 1)),
        Err(RegisterError::Invalid(_))
    ));
}

#[test]
fn a_reload_does_not_bring_back_a_removed_pool() {
    let file = File::new("[pools.a]\nmax_size = 1\n[pools.b]");
    let registry = file.open();
    let removed = registry.remove("a").unwrap();
    file.publish(&registry, "[pools.a]\nmax_size = 9");
    assert!(registry.get("a").is_none());
    assert_eq!(removed.settings().max_size, 1);
    registry.register(removed.clone()).unwrap();
    assert_eq!(removed.settings().max_size, 9);
}

#[test]
fn reloads_cannot_take_a_registry_past_its_limit() {
    let file = File::new(String::from_iter(
        (0..10_000).map(|n| format!("[pools.p{n}]\n")),
    ));
    let registry = file.open();
    assert_eq!(
        registry.pool(sized(1, 1, 1)).unwrap_err(),
        RegisterError::TooManyPools
    );
    let error = file.publish_invalid(&registry, "[pools.another]");
    assert!(error.to_string().contains("10001 pools"));
}

#[test]
fn a_spawner_may_use_the_registry_during_a_reload() {
    let file = File::new("[pools.a]\nmax_size = 1");
    let (registry, gate) = (file.open(), Gate::default());
    let inner = registry.clone();
    let pool = registry.pool(Pool::builder("a").spawner(move |worker| {
        inner
            .get("a")
            .unwrap()
            .update(|it| it.keep_alive += HOUR)
            .unwrap();
        std::thread::Builder::new().spawn(|| worker.run()).map(drop)
    }));
    let pool = pool.unwrap();
    (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
    file.replace("[pools.a]\ncore_size = 3\nmax_size = 3");
    gate.await_arrivals(3);
    gate.open();
    finish(&registry.remove("a").unwrap());
}

#[test]
fn warnings_name_an_unreachable_max_and_a_misspelt_pool() {
    let registry = File::new(
        "[pools.qeury]\n[pools.spare]\n\
         [pools.mail]\ncore_size = 2\nmax_size = 50\nqueue_capacity = 'unbounded'",
    )
    .open();
    registry.pool(Pool::builder("query")).unwrap();
    let [max, name] = &registry.warnings()[..] else {
        panic!("{:?}", registry.warnings());
    };
    assert!(max.starts_with("pool \"mail\": max_size 50 is never reached"));
    assert!(name.starts_with("pool \"qeury\"") && name.ends_with("did you mean \"query\"?"));
}
