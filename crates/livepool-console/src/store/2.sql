-- Each value with its own end, author and reason. The columns before it serve the rows that lack this.
ALTER TABLE overrides ADD COLUMN settings text NOT NULL DEFAULT '[]';

-- Reports are stored in numbered batches, so that a replica can read just those that it lacks.
ALTER TABLE rounds ADD COLUMN batch bigint NOT NULL DEFAULT 0;
ALTER TABLE instances ADD COLUMN batch bigint NOT NULL DEFAULT 0;
-- The latest round that had begun when the report was stored.
ALTER TABLE instances ADD COLUMN round bigint NOT NULL DEFAULT 0;
UPDATE instances SET round = (SELECT number FROM rounds);
-- These repeated parts of the report.
ALTER TABLE instances DROP COLUMN follows;
ALTER TABLE instances DROP COLUMN troubled;
ALTER TABLE instances DROP COLUMN digest;
ALTER TABLE instances DROP COLUMN error;

CREATE TABLE instance_history (
  app text NOT NULL,
  instance text NOT NULL,
  time bigint NOT NULL,
  samples text NOT NULL,
  PRIMARY KEY (app, instance, time)
);
CREATE INDEX instance_history_by_time ON instance_history (time);

-- When what the instances should run was last decided. It never goes back.
ALTER TABLE apps ADD COLUMN stamp bigint NOT NULL DEFAULT 0;
ALTER TABLE apps ADD COLUMN is_behind bigint NOT NULL DEFAULT 0;
-- The digests of texts that instances were found running, and that no version here has.
CREATE TABLE lost_texts (app text NOT NULL, digest text NOT NULL, PRIMARY KEY (app, digest));

-- A digest of what a directory knows a user by, and until when it vouches for them. A local user has neither.
ALTER TABLE users ADD COLUMN subject text NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN vouched bigint NOT NULL DEFAULT 0;

ALTER TABLE apps ADD COLUMN sends_alerts bigint NOT NULL DEFAULT 0;
-- Alerts that wait to be merged and sent. A topic is a digest of what makes two alerts the same. The
-- statuses are explained in alerts.rs, and the channel '' is every one.
CREATE TABLE alerts (
  app text NOT NULL,
  channel text NOT NULL,
  topic text NOT NULL,
  status text NOT NULL,
  instance text NOT NULL,
  time bigint NOT NULL,
  message text NOT NULL,
  PRIMARY KEY (app, channel, topic, status, instance)
);
-- The replica that moves a channel's turn on sends its next message.
CREATE TABLE channels (
  app text NOT NULL,
  name text NOT NULL,
  turn bigint NOT NULL,
  failing_since bigint NOT NULL,
  gave_up bigint NOT NULL,
  error text NOT NULL,
  PRIMARY KEY (app, name)
);
