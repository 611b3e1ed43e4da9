//! Reading a centre's URL. Each host here is refused before it is called, or is the test's own.

use livepool::Registry;

use crate::centres::{Centre, Ports, SECRET};
use crate::fakes::{Apollo, Fake, Nacos32};
use crate::{PATIENCE, await_error, await_size, size, with_size};

#[test]
fn a_wrong_url_is_refused_with_its_cause_and_without_its_secret() {
    let ports = Ports::claim();
    #[rustfmt::skip]
    let cases = [
        ("redis://me:hunter2@HOST/k", "redis://...: expected the path of a file, or a URL that"),
        ("etcd:/me:hunter2@HOST/k", "the location: expected the path of a file"),
        ("consul//HOST/k?token=hunter2", "the location: expected the path of a file"),
        ("me:hunter2@etcd://HOST/k", "the location: expected the path of a file"),
        ("etcd://me:12/hunter2@HOST/k", "percent-encode each / ? #"),
        ("etcd://me:hunter2", "expected HOST or HOST:PORT"),
        ("etcd://me:hunter2@HOST,/k", "expected HOST or HOST:PORT"),
        ("etcd://me:hunter2@HOST0/k", "expected HOST or HOST:PORT"),
        ("etcd://me:hunter2@HOST", "the document's key must follow the host"),
        ("etcd://me:hunter2%ff@HOST/k", "is not UTF-8"),
        #[cfg(feature = "etcd")]
        ("etcd://HOST/k?token=hunter2", "it takes a user and a password"),
        ("nacos://HOST/k?group=G&hunter2", "parameter 2 is unknown; expected one of group, namespace"),
        #[cfg(feature = "nacos")]
        ("nacos://HOST/k?access_key=hunter2", "an access_key needs its secret"),
        ("nacos://HOST/k?access_key=a?secret=hunter2", "the first parameter must follow a ?"),
        #[cfg(feature = "nacos")]
        ("nacos://HOST/k?poll=5", "\"poll\" must be a time from 100ms to 1h"),
        #[cfg(feature = "polaris")]
        ("polaris://HOST/a/b?token=hunter2", "expected NAMESPACE/GROUP/FILE"),
        ("nacos://HOST/k?group=G&group=H", "\"group\" is given twice"),
        ("consul://HOST/k?dc=a?token=hunter2", "the first parameter must follow a ?"),
        ("apollo://HOST/a/b/c&secret=hunter2", "the first parameter must follow a ?"),
        ("etcd://me:hunter2@HOST/k?ca=", "\"ca\" is empty"),
        ("consul://HOST/k?tls=hunter2", "\"tls\" must be true or false"),
        #[cfg(feature = "consul")]
        ("consul://HOST/k?token=hunter2%0A", "a credential cannot be sent over HTTP"),
        #[cfg(feature = "apollo")]
        ("apollo://HOST/shop?secret=hunter2", "expected APP/CLUSTER/NAMESPACE"),
        #[cfg(feature = "zookeeper")]
        ("zookeeper://me:hunter2@HOST/k?tls=true", "needs root certificates"),
    ];
    for (url, cause) in cases {
        let builder = Registry::builder(url.replace("HOST", &format!("127.0.0.1:{}", ports.first)));
        let described = format!("{builder:?}");
        let error = builder.timeout(PATIENCE).open().unwrap_err();
        assert!(error.to_string().contains(cause), "{url} gave {error}");
        assert!(
            !format!("{described} {error:#} {error:?}").contains("hunter2"),
            "{error}"
        );
    }
}

#[cfg(any(feature = "apollo", feature = "nacos"))]
#[test]
fn credentials_may_be_encoded_or_given_in_code() {
    #[cfg(feature = "nacos")]
    let nacos = Fake::<Nacos32>::holding(&with_size(3));
    #[cfg(feature = "apollo")]
    let apollo = Fake::<Apollo>::holding(&with_size(3));
    for builder in [
        #[cfg(feature = "nacos")]
        Registry::builder(nacos.url("open%2dsesame").replace("nacos:", "Nacos:") + "\n"),
        #[cfg(feature = "nacos")]
        Registry::builder(nacos.url("wrong")).credentials("admin", SECRET),
        #[cfg(feature = "apollo")]
        Registry::builder(apollo.url("wrong")).token(SECRET),
        #[cfg(feature = "apollo")]
        Registry::builder(apollo.url("").replace("//", &format!("//{SECRET}@"))),
    ] {
        assert!(!format!("{builder:?}").contains("sesame"));
        assert_eq!(size(&builder.open().unwrap()), Some(3));
    }
}

#[cfg(feature = "apollo")]
#[test]
fn the_next_host_takes_over_and_an_error_names_each() {
    let [mut first, mut second] = [3, 5].map(|size| Fake::<Apollo>::holding(&with_size(size)));
    let hosts = [&first, &second].map(|it| format!("127.0.0.1:{}", it.ports.first));
    let registry = Registry::builder(second.url(SECRET))
        .hosts(&hosts)
        .open()
        .unwrap();
    assert_eq!(size(&registry), Some(3));
    first.kill();
    await_size(&registry, 5);
    second.kill();
    for host in hosts {
        await_error(&registry, &format!(" {host}: cannot reach the server"));
    }
}
