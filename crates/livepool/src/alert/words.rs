//! Every text of an alert, in English and in simplified Chinese. The names of rules and settings
//! stay as a document has them, and so do errors from elsewhere.

use std::fmt::Display;

use crate::config::alerts::Language::{self, Chinese, English};
use crate::registry::{ChangeRecord, Origin};
use crate::settings::Kind;

/// One text in each language, since it is written before it is known which channels get it.
#[derive(Clone, Debug, Default)]
pub(super) struct Translated([String; 2]);

impl Translated {
    pub(super) fn by(write: impl FnMut(Language) -> String) -> Self {
        Self([English, Chinese].map(write))
    }

    pub(super) fn get(&self, language: Language) -> &str {
        &self.0[language as usize]
    }
}

/// Makes a method for each row, which is its name, what it fills in, and its text in each language.
macro_rules! catalogue {
    ($($name:ident($($part:ident),*) $english:literal $chinese:literal)*) => {
        #[allow(clippy::useless_format, dead_code, reason = "some rows have no parts, or serve only the console")]
        impl Language {$(
            pub(super) fn $name(self, $($part: impl Display),*) -> String {
                match self {
                    English => format!($english),
                    Chinese => format!($chinese),
                }
            }
        )*}
    };
}

#[rustfmt::skip]
catalogue! {
    // The frame of a message.
    firing(rule)                    "[FIRING] {rule}"                           "[告警] {rule}"
    resolved(rule)                  "[RESOLVED] {rule}"                         "[恢复] {rule}"
    notice(rule)                    "[NOTICE] {rule}"                           "[通知] {rule}"
    about(label, kind, name)        "{label}: {kind} {name}"                    "{label}：{kind} {name}"
    in_one_line(headline, summary)  "{headline}. {summary}"                     "{headline}。{summary}"
    signed(service, instance, time) "livepool in {service} on {instance}, {time}" "livepool 服务 {service}，实例 {instance}，{time}"
    subject(headline, service)      "{headline} in {service}"                   "{headline}，服务 {service}"
    and_more(first, count)          "{first}, and {count} more"                 "{first}，另有 {count} 个"
    folded_in(events)               "Folded in: {events} since the last message." "自上条消息以来另有 {events}，已合并。"
    cut_short()                     "(cut short)"                               "（已截断）"
    by_rule(label, pools, names)    "{label}, {pools}: {names}"                 "{label}，{pools}：{names}"
    not_named(count)                "{count} not named"                         "另有 {count} 个未列出"
    no_pool()                       "(no pool)"                                 "（无对应的池）"
    comma()                         ", "                                        "，"
    list_comma()                    ", "                                        "、"
    test()                          "This is a test of the channel. Nothing is wrong." "这是一条通道测试消息，一切正常。"

    // What the pool is doing.
    now(load)                       "Now: {load}"                               "当前：{load}"
    settings(settings)              "Settings: {settings}"                      "配置：{settings}"
    threads_active(active, all)     "{active} of {all} threads active"          "{all} 个线程中 {active} 个活跃"
    in_use(used, all)               "{used} of {all} in use"                    "已用 {used}，共 {all}"
    use_unknown()                   "its use is unknown"                        "用量未知"
    queued(count)                   "{count} queued"                            "排队 {count} 个"
    waiting_for_room(count)         "{count} waiting for room"                  "{count} 个在等待入队"
    completed(rate)                 "{rate} completed a second"                 "每秒完成 {rate} 个"
    p99_wait(time)                  "p99 wait {time}"                           "p99 等待 {time}"
    running(time, task, place)      "Running for {time}: {task} from {place}"   "已运行 {time}：{task}，提交于 {place}"
    a_task()                        "a task"                                    "未命名任务"

    // Trouble.
    lasting(time)                   " for {time}"                               "，已持续 {time}"
    above(threshold, lasting)       "above {threshold}%{lasting}"               "超过阈值 {threshold}%{lasting}"
    one_waits()                     " 1 submitter waits for room."              "1 个提交者在等待入队。"
    several_wait(count)             " {count} submitters wait for room."        "{count} 个提交者在等待入队。"
    busy(size, share, above)        "Use of its {size} is {share}%, {above}."   "{size}的使用率为 {share}%，{above}。"
    hand_off_full(lasting)          "The hand-off has been full{lasting}."      "没有空闲线程可以接手任务{lasting}。"
    queue_full(share, queued, room, above) "The queue is {share}% full ({queued} of {room}), {above}."
                                    "队列已用 {share}%（{queued}/{room}），{above}。"
    failing(share, tasks, time, above) "{share}% of {tasks} failed in the last {time}, {above}."
                                    "最近 {time} 内的 {tasks}中有 {share}% 失败，{above}。"
    work_queued()                   "Work is queued"                            "有任务在排队"
    work_waiting()                  "Work is waiting"                           "有任务在等待"
    stalled(work, time, threshold)  "{work}, and no task has ended for {time} (threshold {threshold})."
                                    "{work}，但已有 {time} 没有任务结束（阈值 {threshold}）。"
    counted(tasks, fate, time, threshold) "{tasks} {fate} in the last {time} (threshold {threshold})."
                                    "最近 {time} 内有 {tasks}{fate}（阈值 {threshold}）。"
    got_rejected()                  "got rejected"                              "被拒绝"
    got_rejected_by(policy)         "got rejected (policy {policy})"            "被拒绝，拒绝策略为 {policy}"
    ran_for_over(time)              "ran for over {time}"                       "运行超过 {time}"
    passed_run_timeout()            "passed the run timeout"                    "运行超时"
    waited_for_over(time)           "expired or waited for over {time}"         "排队超时或等待超过 {time}"
    expired()                       "expired in the queue"                      "排队超时"
    panicked()                      "panicked"                                  "发生 panic"
    source_failing(time, threshold, error)
        "The last good settings stay, but the source has failed for {time} (threshold {threshold}): {error}"
        "配置源已异常 {time}（阈值 {threshold}），仍沿用最近一次有效的配置：{error}"

    // Recovery.
    less_busy(units, share, threshold) "Use of its {units} is {share}% (threshold {threshold}%)."
                                    "{units}使用率为 {share}%（阈值 {threshold}%）。"
    queue_less_full(share, threshold) "The queue is {share}% full (threshold {threshold}%)."
                                    "队列已用 {share}%（阈值 {threshold}%）。"
    not_failing(threshold)          "Few tasks or none are failing now (threshold {threshold}%)."
                                    "任务失败率已回落（阈值 {threshold}%）。"
    not_stalled()                   "Tasks are ending again, or none is waiting." "任务已恢复执行，或已无任务等待。"
    source_mended()                 "The source's latest document is in force." "配置源的最新配置已生效。"
    not_above(threshold)            "It is no longer above the threshold of {threshold}." "已不再超过阈值 {threshold}。"
    not_rejecting()                 "Tasks are no longer being rejected."       "任务不再被拒绝。"
    not_panicking()                 "Tasks are no longer panicking."            "任务不再发生 panic。"
    not_timing_out()                "Tasks are no longer timing out."           "任务不再超时。"
    pool_left()                     "The pool has left the registry."           "该池已从注册表中移除。"

    // Changes.
    made_by(change, origin)         "{change} (from {origin})"                  "{change}（来自 {origin}）"
    one_change(change)              "{change}."                                 "{change}。"
    changed(change)                 "Changed: {change}"                         "变更：{change}"
    had_changes(count)              "It had {count} changes."                   "共有 {count} 次变更。"
    had_more_changes(count)         "It had {count} changes, of which these are the latest." "共有 {count} 次变更，以下是最近几次。"
    too_fast(changes)               "{changes} came too fast to be listed."     "另有 {changes}因过于频繁而未列出。"

    // What the console sends for a fleet.
    on_fleet(headline, count, all)  "{headline} on {count} of {all} instances"  "{headline}（{all} 个实例中的 {count} 个）"
    instances(names)                "Instances: {names}"                        "实例：{names}"
    on_instance(name, summary)      "On {name}: {summary}"                      "以 {name} 为例：{summary}"
    signed_by_console(service, time) "livepool console for {service}, {time}"   "livepool 控制台，服务 {service}，{time}"
    no_longer_reported()            "No instance reports it any more."          "已没有实例报告该问题。"
    proposed(version, author)       "Version {version} by {author} waits for approval." "{author} 提交的版本 {version} 正在等待审批。"
    held(version, author)           "The rollout of version {version} by {author} waits for a person."
                                    "{author} 提交的版本 {version} 灰度已暂停，等待人工处理。"
    rolled_back(version, author)    "Version {version} by {author} is rolled back." "{author} 提交的版本 {version} 已回滚。"
    because(reason)                 "Why: {reason}"                             "原因：{reason}"
}

/// What is counted: its English singular, and in Chinese its measure word and its name.
#[derive(Clone, Copy)]
pub(super) struct Noun(&'static str, &'static str, &'static str);

impl Noun {
    pub(super) const TASK: Self = Self("task", "个", "任务");
    pub(super) const POOL: Self = Self("pool", "个", "池");
    pub(super) const EVENT: Self = Self("event", "次", "事件");
    pub(super) const RELAPSE: Self = Self("relapse", "次", "复发");
    pub(super) const MORE_CHANGE: Self = Self("more change", "次", "变更");

    /// What that kind's capacity is made of.
    pub(super) fn unit_of(kind: Kind) -> Self {
        let chinese = match kind {
            Kind::Threads => "线程",
            Kind::Limit => "许可",
            Kind::External => "槽位",
        };
        Self(kind.unit(), "个", chinese)
    }
}

impl Language {
    pub(super) fn count(self, count: u64, Noun(english, measure, chinese): Noun) -> String {
        match self {
            English => format!("{count} {english}{}", if count == 1 { "" } else { "s" }),
            Chinese => format!("{count} {measure}{chinese}"),
        }
    }

    pub(super) fn plural(self, Noun(english, _, chinese): Noun) -> String {
        match self {
            English => format!("{english}s"),
            Chinese => chinese.into(),
        }
    }

    pub(super) fn kind(self, kind: Kind) -> &'static str {
        match (self, kind) {
            (English, _) => kind.noun(),
            (Chinese, Kind::Threads) => "线程池",
            (Chinese, Kind::Limit) => "并发限制",
            (Chinese, Kind::External) => "外部池",
        }
    }

    /// In English, a change and its origin are as they display.
    pub(super) fn change(self, record: &ChangeRecord) -> String {
        if self == English {
            return self.made_by(&record.change, &record.origin);
        }
        let origin = match &record.origin {
            Origin::Code => "代码".into(),
            Origin::Document(location) => location.clone(),
            Origin::Admin(client) => format!("管理接口，{client}"),
            Origin::Expiry => "临时覆盖到期".into(),
        };
        let change = record.change.to_string();
        let change = (change.replace(" for a time", "（临时）")).replace(" for good", "（长期）");
        self.made_by(change, origin)
    }
}
