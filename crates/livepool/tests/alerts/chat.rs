//! DingTalk, WeCom, Lark and Slack, against fakes.

use livepool::{Pool, Registry};
use serde_json::json;

use crate::bots::{Bot, KINDS, SECRET, TOKEN, keys, text};
use crate::support::*;
use crate::web::Response::{Whole, WithHeader};
use crate::web::Server;
use crate::{OFTEN, SELDOM, assert_has, closed_pool, open, reject, status, try_channel};

fn channels(bots: &[Bot], more: &str) -> String {
    let channel = |bot: &Bot| format!("[alerts.channels.{}]\n{}{more}\n", bot.kind, bot.keys());
    bots.iter().map(channel).collect()
}

#[test]
fn each_service_takes_a_signed_message_and_not_one_with_the_wrong_secret() {
    for bot in KINDS.map(Bot::start) {
        assert!(try_channel(&bot.keys()).unwrap().ends_with("ok"));
        assert_has(&bot.texts()[0], &["[NOTICE] test", "livepool"]);
    }
    for bot in ["dingtalk", "lark"].map(Bot::start) {
        let error = try_channel(&bot.keys().replace(SECRET, "other")).unwrap_err();
        assert_eq!(error.to_string(), "code 310000: sign not match");
    }
}

#[test]
fn each_services_answers_are_told_apart_and_give_no_secret_away() {
    #[rustfmt::skip]
    let cases = [
        ("dingtalk", 200, r#"{"errcode":410100,"errmsg":"too fast"}"#, true, "code 410100: too fast"),
        ("dingtalk", 200, r#"{"errcode":660026}"#, true, "code 660026"),
        ("dingtalk", 200, r#"{"errcode":777777}"#, true, "code 777777"),
        ("dingtalk", 200, r#"{"errcode":-1}"#, true, "code -1"),
        ("dingtalk", 200, r#"{"errcode":"300005","errmsg":"no TOKEN, SECRET"}"#, false, "code 300005: no ***, ***"),
        ("dingtalk", 200, "<html>sign in</html>", false, "the reply is not this service's (HTTP 200)"),
        ("dingtalk", 200, "{}", false, "the reply is not this service's"),
        ("dingtalk", 502, "<html>", true, "HTTP 502"),
        ("wecom", 200, r#"{"errcode":45009,"errmsg":"api freq"}"#, true, "code 45009"),
        ("wecom", 200, r#"{"errcode":45033}"#, true, "code 45033"),
        ("wecom", 200, r#"{"errcode":93000,"errmsg":"bad\u001b url"}"#, false, "code 93000: bad\\u{1b} url"),
        ("lark", 200, r#"{"code":11232,"StatusCode":0}"#, true, "code 11232"),
        ("lark", 400, r#"{"code":99991400}"#, true, "code 99991400"),
        ("lark", 200, r#"{"code":11233}"#, true, "code 11233"),
        ("lark", 400, r#"{"code":9499,"msg":"too many request"}"#, true, "code 9499"),
        ("lark", 400, r#"{"code":9499,"msg":"Bad Request"}"#, false, "code 9499: Bad Request"),
        ("lark", 429, "", true, "HTTP 429"),
        ("lark", 200, r#"{"code":19021,"msg":"sign"}"#, false, "code 19021"),
        ("slack", 429, "rate_limited", true, "HTTP 429: rate_limited"),
        ("slack", 500, "", true, "HTTP 500"),
        ("slack", 404, "no route to /services/T0/B0/TOKEN", false, "HTTP 404: no route to ***"),
        ("slack", 410, "channel_is_archived", false, "HTTP 410: channel_is_archived"),
        ("slack", 302, "", false, "HTTP 302"),
    ];
    for (kind, status, body, is_temporary, expected) in cases {
        let body = body.replace("TOKEN", TOKEN).replace("SECRET", SECRET);
        let server = Server::start(0, None, move |_| {
            WithHeader(status, "Location: /next", body.clone())
        });
        let error = try_channel(&keys(kind, server.port)).unwrap_err();
        assert!(error.to_string().starts_with(expected), "{error}");
        assert_eq!(error.is_temporary(), is_temporary, "{error}");
    }
}

#[test]
fn a_retry_is_signed_afresh_and_keeps_its_id() {
    let (requests, calls) = (Log::new(), Counter::default());
    let log = requests.clone();
    let server = Server::start(0, None, move |request| {
        log.add(request.clone());
        Whole(
            200,
            json!({"errcode": if calls.add() == 0 { -1 } else { 0 }}).to_string(),
        )
    });
    let (_file, registry) = open(&format!(
        "{SELDOM}[alerts.channels.ops]\n{}",
        keys("dingtalk", server.port)
    ));
    reject(&closed_pool(&registry, "a"), 1);
    assert!(registry.shutdown(PATIENCE).is_empty());
    let [first, second] = &requests.events()[..] else {
        panic!("not two requests")
    };
    assert_ne!(first.parameter("sign"), second.parameter("sign"));
    assert!(first.body == second.body && first.body.contains("msgUuid"));
}

#[test]
fn a_storm_on_a_hundred_pools_is_a_handful_of_messages_that_name_them_all() {
    let bots = KINDS.map(Bot::start);
    let rest = format!(
        "rules.rejected.resolve_after = '1h'\n{}",
        channels(&bots, "")
    );
    let (file, registry) = open(&format!("{SELDOM}{rest}"));
    let pools =
        Vec::from_iter((0..100).map(|n| closed_pool(&registry, &format!("订单-query-{n}"))));
    pools.iter().for_each(|pool| reject(pool, 100));
    file.publish(&registry, &format!("{OFTEN}{rest}"));
    for _ in 1..100 {
        pools.iter().for_each(|pool| reject(pool, 100));
    }
    for bot in bots {
        becomes(100, || status(&registry, bot.kind).sent);
        let texts = bot.texts();
        assert!(
            texts.len() <= 5 && status(&registry, bot.kind).failed == 0,
            "{texts:#?}"
        );
        for pool in &pools {
            assert_has(&texts.concat(), &[&format!("\"{}\"", pool.name())]);
        }
    }
}

#[test]
fn each_channel_writes_in_its_own_language() {
    let bots = ["dingtalk", "slack"].map(Bot::start);
    let both = channels(&bots[..1], "language = 'zh'") + &channels(&bots[1..], "");
    let (_file, registry) = open(&format!("{SELDOM}{both}"));
    reject(&closed_pool(&registry, "a"), 3);
    assert!(registry.shutdown(PATIENCE).is_empty());
    let [chinese, english] = bots.map(|it| it.texts().remove(0));
    assert_has(
        &chinese,
        &[
            "[告警] rejected：线程池 \"a\"",
            "3 个任务被拒绝",
            "当前：",
            "livepool 服务",
        ],
    );
    assert!(
        !chinese.contains("task") && !chinese.contains("Settings"),
        "{chinese}"
    );
    assert_has(
        &english,
        &["[FIRING] rejected: pool \"a\"", "3 tasks got rejected"],
    );
}

#[test]
fn a_name_mentions_nobody_and_makes_no_markup() {
    const NAME: &str = "<at user_id=\"all\"> <@all> <!channel> @所有人 [a](b)\n[FIRING] &lt;";
    let bots = KINDS.map(Bot::start);
    let (_file, registry) = open(&format!("{SELDOM}{}", channels(&bots, "")));
    registry.alerts().set_service(NAME);
    reject(&closed_pool(&registry, NAME), 1);
    assert!(registry.shutdown(PATIENCE).is_empty());
    for bot in &bots {
        let text = &bot.texts()[0];
        assert!(
            !text.contains(['<', '@']) && !text.contains("\n[FIRING]"),
            "{text}"
        );
        assert_eq!(text.contains("]("), bot.first()["mrkdwn"] == false);
    }
    assert_has(&bots[3].texts()[0], &["&lt;!channel&gt;", "&amp;lt;"]);
    assert_eq!(
        bots[0].first()["at"],
        json!({"isAtAll": false, "atMobiles": [], "atUserIds": []})
    );
}

#[test]
fn people_are_mentioned_as_each_service_has_it_and_only_for_trouble() {
    let told = |more: &str, act: fn(&Pool)| {
        let bots = KINDS.map(Bot::start);
        let channels = channels(&bots, "mention = ['ou_1', 13800000000, 'all']");
        let (_file, registry) = open(&format!("{SELDOM}{channels}{more}"));
        act(&closed_pool(&registry, "a"));
        assert!(registry.shutdown(PATIENCE).is_empty());
        bots.map(|bot| bot.first())
    };
    let [dingtalk, wecom, lark, slack] = told("", |pool| reject(pool, 1));
    assert_eq!(
        dingtalk["at"],
        json!({"isAtAll": true, "atMobiles": ["13800000000"], "atUserIds": ["ou_1"]})
    );
    assert_eq!(wecom["text"]["mentioned_list"], json!(["ou_1", "@all"]));
    assert_eq!(
        wecom["text"]["mentioned_mobile_list"],
        json!(["13800000000"])
    );
    assert_has(
        text("lark", &lark).unwrap(),
        &["<at user_id=\"ou_1\">", "<at user_id=\"all\">"],
    );
    assert_has(text("slack", &slack).unwrap(), &["<@ou_1>", "<!channel>"]);

    let [_, wecom, ..] = told("[pools.a.alerts]\nmention = 'lee'", |pool| reject(pool, 1));
    assert_eq!(wecom["text"]["mentioned_list"], json!(["lee"]));
    let [dingtalk, ..] = told("", |pool| drop(pool.update(|it| it.max_size += 1)));
    assert_eq!(dingtalk["at"]["isAtAll"], false);
}

#[test]
fn the_platforms_and_alarms_of_a_dynamic_tp_file_work() {
    let bots = ["dingtalk", "wecom", "lark"].map(Bot::start);
    let [ding, wechat, lark] = bots
        .each_ref()
        .map(|it| format!("http://127.0.0.1:{}", it.server.port));
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("application.yml");
    let document = format!(
        "
spring.application.name: orders
bot.token: {TOKEN}
dynamictp:
  monitorInterval: 1
  platforms:
    - {{platform: ding, platformId: 1, urlKey: '${{bot.token}}', secret: '{SECRET}', webhook: '{ding}/robot/send'}}
    - {{platform: wechat, platformId: 2, urlKey: {TOKEN}, webhook: '{wechat}/cgi-bin/webhook/send', receivers: 'a,b'}}
    - {{platform: lark, platformId: 3, urlKey: {TOKEN}, secret: '{SECRET}', webhook: '{lark}/open-apis/bot/v2/hook/'}}
  executors:
    - threadPoolName: query
      maximumPoolSize: 1
      queueCapacity: 10
      platformIds: [1, 2]
      notifyItems:
        - {{type: capacity, threshold: 50}}
        - {{type: liveness, enabled: false}}
        - {{type: reject, platformIds: [3]}}"
    );
    std::fs::write(&path, document).unwrap();
    let registry = Registry::open(path).unwrap();
    let pool = registry.get("query").unwrap();
    let gate = occupy(&pool, 1);
    (0..5).for_each(|_| pool.execute(|| ()).unwrap());
    assert_has(
        text("dingtalk", &bots[0].first()).unwrap(),
        &["[FIRING] queue_full", "(5 of 10)", "\"orders\""],
    );
    assert_eq!(bots[1].first()["text"]["mentioned_list"], json!(["a", "b"]));
    while pool.execute(|| ()).is_ok() {}
    assert!(
        text("lark", &bots[2].first())
            .unwrap()
            .starts_with("[FIRING] rejected")
    );
    gate.open();
}
