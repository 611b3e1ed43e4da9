-- A dump of the database that the first release wrote for three `livepool demo` instances, in the middle
-- of a rollout. Only the instances' names are changed. Never edit it.
BEGIN TRANSACTION;
CREATE TABLE apps (
  name text PRIMARY KEY,
  team text NOT NULL,
  environment text NOT NULL,
  needs_approval bigint NOT NULL,
  -- The released version.
  version bigint NOT NULL,
  -- The console's revision when what its instances get last changed.
  revision bigint NOT NULL
);
INSERT INTO "apps" VALUES('demo','Ada''s','production',1,2,17);
CREATE TABLE attempts (
  person text NOT NULL,
  address text NOT NULL,
  count bigint NOT NULL,
  expires bigint NOT NULL,
  PRIMARY KEY (person, address)
);
CREATE TABLE audit (
  number bigint PRIMARY KEY,
  time bigint NOT NULL,
  actor text NOT NULL,
  app text NOT NULL,
  action text NOT NULL,
  subject text NOT NULL,
  reason text NOT NULL,
  changes text NOT NULL
);
INSERT INTO "audit" VALUES(1,1798528481152,'root token','demo','added the application','demo','','[]');
INSERT INTO "audit" VALUES(2,1798528481165,'root token','demo','released','version 1','The demo''s own document','[{"key":"alerts.check_every","new":"1s","old":"unset","pool":null},{"key":"alerts.quiet","new":"30s","old":"unset","pool":null},{"key":"alerts.rules.busy.for","new":"20s","old":"unset","pool":null},{"key":"alerts.rules.queue_full.for","new":"2s","old":"unset","pool":null},{"key":"alerts.service","new":"demo","old":"unset","pool":null},{"key":"declared","new":"true","old":"false","pool":"query"},{"key":"core_size","new":"2","old":"unset","pool":"query"},{"key":"growth","new":"eager","old":"unset","pool":"query"},{"key":"keep_alive","new":"10s","old":"unset","pool":"query"},{"key":"max_size","new":"4","old":"unset","pool":"query"},{"key":"queue_capacity","new":"200","old":"unset","pool":"query"},{"key":"declared","new":"true","old":"false","pool":"search"},{"key":"core_size","new":"1","old":"unset","pool":"search"},{"key":"growth","new":"auto","old":"unset","pool":"search"},{"key":"max_size","new":"64","old":"unset","pool":"search"},{"key":"queue_capacity","new":"200","old":"unset","pool":"search"},{"key":"declared","new":"true","old":"false","pool":"upload"},{"key":"core_size","new":"2","old":"unset","pool":"upload"},{"key":"max_size","new":"2","old":"unset","pool":"upload"},{"key":"queue_capacity","new":"100","old":"unset","pool":"upload"}]');
INSERT INTO "audit" VALUES(3,1798528481408,'root token','','added the user','ada','','[]');
INSERT INTO "audit" VALUES(4,1798528481409,'root token','','changed the role of','ada','','[{"key":"role in *","new":"administrator","old":"unset","pool":null}]');
INSERT INTO "audit" VALUES(5,1798528481457,'root token','','added the user','bob','','[]');
INSERT INTO "audit" VALUES(6,1798528481464,'root token','demo','changed the role of','bob','','[{"key":"role in demo","new":"operator","old":"unset","pool":null}]');
INSERT INTO "audit" VALUES(7,1798528481568,'bob','','signed in from','127.0.0.1','','[]');
INSERT INTO "audit" VALUES(8,1798528481580,'bob','','made the token','deploy','','[{"key":"role in *","new":"operator","old":"unset","pool":null}]');
INSERT INTO "audit" VALUES(9,1798528481586,'root token','demo','made the token','fleet','','[{"key":"role in demo","new":"instance","old":"unset","pool":null}]');
INSERT INTO "audit" VALUES(10,1798528481609,'bob','demo','released','version 2','peak','[{"key":"max_size","new":"32","old":"4","pool":"query"}]');
INSERT INTO "audit" VALUES(11,1798528481640,'bob','demo','began to roll out','version 3','','[{"key":"max_size","new":"34","old":"32","pool":"query"}]');
INSERT INTO "audit" VALUES(12,1798528481650,'root token','demo','rolled back','version 3','no','[{"key":"max_size","new":"34","old":"32","pool":"query"}]');
INSERT INTO "audit" VALUES(13,1798528481690,'root token','demo','overrode','web-3 until 2026-12-29T08:14:41.686Z','hot','[{"key":"allow_core_timeout","new":"true","old":"unset","pool":"query"},{"key":"core_size","new":"3","old":"2","pool":"query"},{"key":"keep_alive","new":"5s","old":"10s","pool":"query"}]');
INSERT INTO "audit" VALUES(14,1798528486705,'root token','demo','changed the application','demo','','[{"key":"team","new":"Ada''s","old":"unset","pool":null},{"key":"environment","new":"production","old":"unset","pool":null},{"key":"needs_approval","new":"true","old":"false","pool":null}]');
INSERT INTO "audit" VALUES(15,1798528486736,'bob','demo','proposed','version 4','','[{"key":"max_size","new":"40","old":"32","pool":"query"}]');
INSERT INTO "audit" VALUES(16,1798528486776,'bob','demo','proposed','version 5','','[{"key":"max_size","new":"41","old":"32","pool":"query"}]');
INSERT INTO "audit" VALUES(17,1798528486798,'root token','demo','approved','version 4','','[{"key":"max_size","new":"40","old":"32","pool":"query"}]');
INSERT INTO "audit" VALUES(18,1798528486801,'root token','demo','began to roll out','version 4','','[{"key":"max_size","new":"40","old":"32","pool":"query"}]');
CREATE TABLE console (revision bigint NOT NULL);
INSERT INTO "console" VALUES(19);
CREATE TABLE grants (person text NOT NULL, app text NOT NULL, role text NOT NULL, PRIMARY KEY (person, app));
INSERT INTO "grants" VALUES('ada','*','administrator');
INSERT INTO "grants" VALUES('bob','demo','operator');
CREATE TABLE history (
  app text NOT NULL,
  -- A digest, since a pool's name may be any text.
  pool text NOT NULL,
  time bigint NOT NULL,
  round bigint NOT NULL,
  completed_rate bigint NOT NULL,
  utilisation_percent bigint NOT NULL,
  sample text NOT NULL,
  PRIMARY KEY (app, pool, time)
);
INSERT INTO "history" VALUES('demo','qLdxkguDGeRyUdE2D16IC8GOjTKbDw0APqPH5hVViUc',1798528483092,2,108,6,'{"active":7,"busy_threads":5.651,"completed_rate":107.069,"core_size":7,"expired_rate":0.0,"instances":3,"max_size":96,"queue_capacity":600,"queued":0,"rejected_rate":0.0,"run_seconds":{"mean":0.050337732,"p50":0.046137344,"p95":0.075497472,"p99":0.075497472},"submitted_rate":116.579,"thread_limit":null,"threads":13,"time":"2026-12-29T07:14:43.092Z","utilisation":0.059,"wait_seconds":{"mean":0.000532374,"p50":0.000180224,"p95":0.00196608,"p99":0.006815744}}');
INSERT INTO "history" VALUES('demo','JBkykGeCPKtbTlrF3Rimq_H1f0XnU_X8k0KS8whaNxc',1798528483092,2,116,4,'{"active":6,"busy_threads":5.919,"completed_rate":115.034,"core_size":3,"expired_rate":0.0,"instances":3,"max_size":192,"queue_capacity":600,"queued":0,"rejected_rate":0.0,"run_seconds":{"mean":0.049526833,"p50":0.054525952,"p95":0.075497472,"p99":0.075497472},"submitted_rate":118.611,"thread_limit":12,"threads":12,"time":"2026-12-29T07:14:43.092Z","utilisation":0.031,"wait_seconds":{"mean":0.006672272,"p50":0.000360448,"p95":0.027262976,"p99":0.054525952}}');
INSERT INTO "history" VALUES('demo','_0CFrRVzVNyOpnqEjnwicLShkoJxPPOn7Pjg_7sVntE',1798528483092,2,33,4,'{"active":0,"busy_threads":0.194,"completed_rate":32.559,"core_size":6,"expired_rate":0.0,"instances":3,"max_size":6,"queue_capacity":300,"queued":0,"rejected_rate":0.0,"run_seconds":{"mean":0.005970235,"p50":0.005767168,"p95":0.011534336,"p99":0.011534336},"submitted_rate":32.559,"thread_limit":null,"threads":6,"time":"2026-12-29T07:14:43.092Z","utilisation":0.032,"wait_seconds":{"mean":0.000391598,"p50":0.000360448,"p95":0.001179648,"p99":0.001179648}}');
INSERT INTO "history" VALUES('demo','qLdxkguDGeRyUdE2D16IC8GOjTKbDw0APqPH5hVViUc',1798528485146,3,215,12,'{"active":12,"busy_threads":10.636,"completed_rate":214.566,"core_size":7,"expired_rate":0.0,"instances":3,"max_size":96,"queue_capacity":600,"queued":0,"rejected_rate":0.0,"run_seconds":{"mean":0.049398557,"p50":0.046137344,"p95":0.075497472,"p99":0.075497472},"submitted_rate":217.231,"thread_limit":null,"threads":24,"time":"2026-12-29T07:14:45.146Z","utilisation":0.111,"wait_seconds":{"mean":0.000471525,"p50":0.000106496,"p95":0.002359296,"p99":0.004718592}}');
INSERT INTO "history" VALUES('demo','JBkykGeCPKtbTlrF3Rimq_H1f0XnU_X8k0KS8whaNxc',1798528485146,3,215,6,'{"active":15,"busy_threads":11.121,"completed_rate":214.427,"core_size":3,"expired_rate":0.0,"instances":3,"max_size":192,"queue_capacity":600,"queued":0,"rejected_rate":0.0,"run_seconds":{"mean":0.051117052,"p50":0.054525952,"p95":0.075497472,"p99":0.075497472},"submitted_rate":219.204,"thread_limit":22,"threads":22,"time":"2026-12-29T07:14:45.146Z","utilisation":0.058,"wait_seconds":{"mean":0.003795071,"p50":0.000106496,"p95":0.027262976,"p99":0.046137344}}');
INSERT INTO "history" VALUES('demo','_0CFrRVzVNyOpnqEjnwicLShkoJxPPOn7Pjg_7sVntE',1798528485146,3,59,8,'{"active":1,"busy_threads":0.426,"completed_rate":58.445,"core_size":6,"expired_rate":0.0,"instances":3,"max_size":6,"queue_capacity":300,"queued":0,"rejected_rate":0.0,"run_seconds":{"mean":0.007251264,"p50":0.005767168,"p95":0.01572864,"p99":0.023068672},"submitted_rate":58.981,"thread_limit":null,"threads":6,"time":"2026-12-29T07:14:45.146Z","utilisation":0.071,"wait_seconds":{"mean":0.00029782,"p50":0.00006144,"p95":0.00196608,"p99":0.003407872}}');
INSERT INTO "history" VALUES('demo','qLdxkguDGeRyUdE2D16IC8GOjTKbDw0APqPH5hVViUc',1798528487239,4,407,20,'{"active":22,"busy_threads":20.579,"completed_rate":406.951,"core_size":7,"expired_rate":0.0,"instances":3,"max_size":104,"queue_capacity":600,"queued":0,"rejected_rate":0.0,"run_seconds":{"mean":0.050437004,"p50":0.054525952,"p95":0.075497472,"p99":0.075497472},"submitted_rate":414.48,"thread_limit":null,"threads":39,"time":"2026-12-29T07:14:47.239Z","utilisation":0.198,"wait_seconds":{"mean":0.000984956,"p50":0.000294912,"p95":0.004718592,"p99":0.006815744}}');
INSERT INTO "history" VALUES('demo','JBkykGeCPKtbTlrF3Rimq_H1f0XnU_X8k0KS8whaNxc',1798528487239,4,421,12,'{"active":26,"busy_threads":21.715,"completed_rate":420.911,"core_size":3,"expired_rate":0.0,"instances":3,"max_size":192,"queue_capacity":600,"queued":4,"rejected_rate":0.0,"run_seconds":{"mean":0.051349567,"p50":0.054525952,"p95":0.075497472,"p99":0.075497472},"submitted_rate":427.67,"thread_limit":35,"threads":33,"time":"2026-12-29T07:14:47.239Z","utilisation":0.113,"wait_seconds":{"mean":0.00258103,"p50":0.000360448,"p95":0.01572864,"p99":0.027262976}}');
INSERT INTO "history" VALUES('demo','_0CFrRVzVNyOpnqEjnwicLShkoJxPPOn7Pjg_7sVntE',1798528487239,4,109,13,'{"active":1,"busy_threads":0.765,"completed_rate":108.29,"core_size":6,"expired_rate":0.0,"instances":3,"max_size":6,"queue_capacity":300,"queued":0,"rejected_rate":0.0,"run_seconds":{"mean":0.007059621,"p50":0.006815744,"p95":0.011534336,"p99":0.01572864},"submitted_rate":108.547,"thread_limit":null,"threads":6,"time":"2026-12-29T07:14:47.239Z","utilisation":0.128,"wait_seconds":{"mean":0.000298856,"p50":0.000073728,"p95":0.001441792,"p99":0.003407872}}');
INSERT INTO "history" VALUES('demo','qLdxkguDGeRyUdE2D16IC8GOjTKbDw0APqPH5hVViUc',1798528489423,5,550,27,'{"active":30,"busy_threads":28.096,"completed_rate":549.379,"core_size":7,"expired_rate":0.0,"instances":3,"max_size":104,"queue_capacity":600,"queued":3,"rejected_rate":0.0,"run_seconds":{"mean":0.050927359,"p50":0.054525952,"p95":0.075497472,"p99":0.075497472},"submitted_rate":555.329,"thread_limit":null,"threads":54,"time":"2026-12-29T07:14:49.423Z","utilisation":0.27,"wait_seconds":{"mean":0.000914954,"p50":0.000294912,"p95":0.00393216,"p99":0.005767168}}');
INSERT INTO "history" VALUES('demo','JBkykGeCPKtbTlrF3Rimq_H1f0XnU_X8k0KS8whaNxc',1798528489423,5,566,16,'{"active":34,"busy_threads":29.004,"completed_rate":565.792,"core_size":3,"expired_rate":0.0,"instances":3,"max_size":192,"queue_capacity":600,"queued":4,"rejected_rate":0.0,"run_seconds":{"mean":0.051030337,"p50":0.054525952,"p95":0.075497472,"p99":0.075497472},"submitted_rate":570.034,"thread_limit":46,"threads":45,"time":"2026-12-29T07:14:49.423Z","utilisation":0.151,"wait_seconds":{"mean":0.002747017,"p50":0.000589824,"p95":0.013631488,"p99":0.03145728}}');
INSERT INTO "history" VALUES('demo','_0CFrRVzVNyOpnqEjnwicLShkoJxPPOn7Pjg_7sVntE',1798528489423,5,149,29,'{"active":3,"busy_threads":1.697,"completed_rate":148.774,"core_size":6,"expired_rate":0.0,"instances":3,"max_size":6,"queue_capacity":300,"queued":9,"rejected_rate":0.0,"run_seconds":{"mean":0.011371264,"p50":0.009437184,"p95":0.03145728,"p99":0.054525952},"submitted_rate":154.436,"thread_limit":null,"threads":6,"time":"2026-12-29T07:14:49.423Z","utilisation":0.283,"wait_seconds":{"mean":0.001464611,"p50":0.00012288,"p95":0.004718592,"p99":0.027262976}}');
CREATE TABLE instances (
  app text NOT NULL,
  name text NOT NULL,
  seen bigint NOT NULL,
  follows bigint NOT NULL,
  troubled bigint NOT NULL,
  digest text NOT NULL,
  error text NOT NULL,
  report text NOT NULL,
  PRIMARY KEY (app, name)
);
INSERT INTO "instances" VALUES('demo','web-1',1798528488876,1,0,'7mfTRNLfwW_IGBzldeR1olO94C7yYuUa9Qm1zXsGdFA','','{"digest":"7mfTRNLfwW_IGBzldeR1olO94C7yYuUa9Qm1zXsGdFA","error":null,"follows":true,"livepool":"0.1.0","more_pools":0,"pools":[{"health":{"level":"ok","reason":null},"interval":{"busy_threads":10.5614,"completed":412,"expired":0,"reachable_threads":40,"rejected":0,"run":{"buckets":[[93,1],[94,26],[95,35],[96,83],[97,59],[98,61],[99,75],[100,72]],"sum":20.933424},"run_timeouts":0,"seconds":1.978584207,"submitted":410,"wait":{"buckets":[[48,1],[49,1],[50,3],[51,2],[52,3],[53,3],[55,1],[56,12],[57,9],[58,11],[59,14],[60,17],[61,18],[62,15],[63,16],[64,10],[65,23],[66,16],[67,15],[68,14],[69,22],[70,20],[71,14],[72,16],[73,15],[74,8],[75,16],[76,6],[77,13],[78,12],[79,10],[80,21],[81,7],[82,3],[83,5],[84,13],[85,3],[86,2],[87,2]],"sum":0.360187189}},"name":"query","running":[{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 3996","running_for_seconds":0.044165246},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 5445","running_for_seconds":0.041808045},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 5559","running_for_seconds":0.024003931}],"settings":{"allow_core_timeout":false,"core_size":2,"growth":"eager","keep_alive":"10s","max_size":40,"queue_capacity":200,"queue_timeout":"none","rejection":"abort","run_timeout":"none","stop_on_run_timeout":false,"target_run_time":"none"},"stats":{"active":10,"caller_ran":0,"cancelled":0,"completed":968,"discarded":0,"expired":0,"longest_running_seconds":0.044165246,"panicked":0,"peak_threads":21,"queued":0,"recent_peak_threads":21,"refused":0,"rejected":0,"run_timeouts":0,"submitted":978,"thread_failures":0,"thread_limit":40,"threads":21,"waiting":0}},{"health":{"level":"ok","reason":null},"interval":{"busy_threads":10.9522,"completed":420,"expired":0,"reachable_threads":64,"rejected":0,"run":{"buckets":[[93,1],[94,26],[95,29],[96,71],[97,88],[98,63],[99,67],[100,75]],"sum":21.514284},"run_timeouts":0,"seconds":1.978638168,"submitted":420,"wait":{"buckets":[[48,3],[49,2],[50,2],[51,6],[52,3],[53,4],[54,4],[55,3],[56,10],[57,7],[58,11],[59,13],[60,21],[61,15],[62,10],[63,8],[64,14],[65,4],[66,12],[67,4],[68,23],[69,16],[70,7],[71,9],[72,12],[73,18],[74,4],[75,4],[76,7],[77,17],[78,7],[79,14],[80,26],[81,10],[82,14],[83,4],[84,15],[85,18],[86,11],[87,8],[88,6],[89,1],[90,4],[91,4],[92,4],[93,1]],"sum":0.875114749}},"name":"search","running":[{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 9689","running_for_seconds":0.070327363},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 4010","running_for_seconds":0.070201357},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 1066","running_for_seconds":0.044432797}],"settings":{"allow_core_timeout":false,"core_size":1,"growth":"auto","keep_alive":"60s","max_size":64,"queue_capacity":200,"queue_timeout":"none","rejection":"abort","run_timeout":"none","stop_on_run_timeout":false,"target_run_time":"none"},"stats":{"active":13,"caller_ran":0,"cancelled":0,"completed":1013,"discarded":0,"expired":0,"longest_running_seconds":0.070327363,"panicked":0,"peak_threads":17,"queued":2,"recent_peak_threads":15,"refused":0,"rejected":0,"run_timeouts":0,"submitted":1028,"thread_failures":0,"thread_limit":15,"threads":15,"waiting":0}},{"health":{"level":"ok","reason":null},"interval":{"busy_threads":0.7984,"completed":105,"expired":0,"reachable_threads":2,"rejected":0,"run":{"buckets":[[82,4],[83,6],[84,1],[85,7],[86,8],[87,10],[88,14],[89,14],[90,11],[91,5],[92,4],[93,5],[94,3],[95,4],[96,4],[97,2],[98,1],[99,1],[100,1]],"sum":1.551237},"run_timeouts":0,"seconds":1.978643428,"submitted":113,"wait":{"buckets":[[50,1],[52,3],[53,3],[54,4],[55,1],[56,7],[57,4],[58,5],[59,2],[60,2],[61,6],[62,2],[63,3],[64,2],[65,5],[66,2],[67,1],[68,1],[69,4],[70,1],[73,5],[74,4],[75,1],[76,5],[77,4],[78,3],[79,2],[80,6],[81,3],[82,1],[84,3],[85,3],[88,1],[89,1],[93,1],[94,1],[98,1],[100,1]],"sum":0.303069844}},"name":"upload","running":[{"location":"crates/livepool-cli/src/demo/load.rs:107:26","name":"checksum photo-6357.jpg","running_for_seconds":0.017114282},{"location":"crates/livepool-cli/src/demo/load.rs:107:26","name":"checksum photo-8421.jpg","running_for_seconds":0.012343055}],"settings":{"allow_core_timeout":false,"core_size":2,"growth":"queue_first","keep_alive":"60s","max_size":2,"queue_capacity":100,"queue_timeout":"none","rejection":"abort","run_timeout":"none","stop_on_run_timeout":false,"target_run_time":"none"},"stats":{"active":2,"caller_ran":0,"cancelled":0,"completed":255,"discarded":0,"expired":0,"longest_running_seconds":0.017114282,"panicked":0,"peak_threads":2,"queued":7,"recent_peak_threads":2,"refused":0,"rejected":0,"run_timeouts":0,"submitted":264,"thread_failures":0,"thread_limit":2,"threads":2,"waiting":0}}],"refused":null,"settled":true,"source":"console://127.0.0.1:44615/demo"}');
INSERT INTO "instances" VALUES('demo','web-2',1798528489377,1,0,'C3lBdIFgnTWi0wHBzs4kVEBYhPI75MZBB8P7FONojLw','','{"digest":"C3lBdIFgnTWi0wHBzs4kVEBYhPI75MZBB8P7FONojLw","error":null,"follows":true,"livepool":"0.1.0","more_pools":0,"pools":[{"health":{"level":"ok","reason":null},"interval":{"busy_threads":10.8566,"completed":399,"expired":0,"reachable_threads":32,"rejected":0,"run":{"buckets":[[94,18],[95,43],[96,81],[97,70],[98,60],[99,59],[100,68]],"sum":20.043192},"run_timeouts":0,"seconds":1.856214066,"submitted":403,"wait":{"buckets":[[49,1],[50,3],[51,2],[52,3],[54,1],[56,6],[57,6],[58,6],[59,6],[60,17],[61,15],[62,22],[63,11],[64,23],[65,23],[66,18],[67,23],[68,19],[69,11],[70,4],[71,9],[72,12],[73,7],[74,2],[75,10],[76,12],[77,15],[78,9],[79,12],[80,26],[81,16],[82,6],[83,12],[84,9],[85,8],[86,5],[87,2],[88,3],[90,4]],"sum":0.530258499}},"name":"query","running":[{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 2683","running_for_seconds":0.065562248},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 2500","running_for_seconds":0.046024602},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 8254","running_for_seconds":0.045948459}],"settings":{"allow_core_timeout":false,"core_size":2,"growth":"eager","keep_alive":"10s","max_size":32,"queue_capacity":200,"queue_timeout":"none","rejection":"abort","run_timeout":"none","stop_on_run_timeout":false,"target_run_time":"none"},"stats":{"active":16,"caller_ran":0,"cancelled":0,"completed":1103,"discarded":0,"expired":0,"longest_running_seconds":0.065562248,"panicked":0,"peak_threads":21,"queued":0,"recent_peak_threads":21,"refused":0,"rejected":0,"run_timeouts":0,"submitted":1119,"thread_failures":0,"thread_limit":32,"threads":21,"waiting":0}},{"health":{"level":"ok","reason":null},"interval":{"busy_threads":11.8345,"completed":433,"expired":0,"reachable_threads":64,"rejected":0,"run":{"buckets":[[94,34],[95,33],[96,78],[97,76],[98,70],[99,67],[100,75]],"sum":21.869641},"run_timeouts":0,"seconds":1.85627967,"submitted":438,"wait":{"buckets":[[48,1],[49,2],[50,2],[51,2],[52,1],[54,7],[55,2],[56,8],[57,10],[58,8],[59,19],[60,26],[61,29],[62,29],[63,26],[64,39],[65,18],[66,13],[67,9],[68,12],[69,6],[70,4],[71,2],[72,10],[73,16],[74,14],[75,7],[76,15],[77,9],[78,5],[79,4],[80,5],[81,11],[82,3],[83,5],[84,5],[85,14],[86,9],[87,5],[88,7],[89,4],[90,1],[91,2],[92,5],[93,1],[94,1]],"sum":0.694237602}},"name":"search","running":[{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 9776","running_for_seconds":0.065701509},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 7837","running_for_seconds":0.054172661},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 8720","running_for_seconds":0.046092218}],"settings":{"allow_core_timeout":false,"core_size":1,"growth":"auto","keep_alive":"60s","max_size":64,"queue_capacity":200,"queue_timeout":"none","rejection":"abort","run_timeout":"none","stop_on_run_timeout":false,"target_run_time":"none"},"stats":{"active":17,"caller_ran":0,"cancelled":0,"completed":1134,"discarded":0,"expired":0,"longest_running_seconds":0.065701509,"panicked":0,"peak_threads":17,"queued":0,"recent_peak_threads":17,"refused":0,"rejected":0,"run_timeouts":0,"submitted":1151,"thread_failures":0,"thread_limit":17,"threads":17,"waiting":0}},{"health":{"level":"ok","reason":null},"interval":{"busy_threads":1.2268,"completed":98,"expired":0,"reachable_threads":2,"rejected":0,"run":{"buckets":[[80,1],[81,1],[82,2],[83,2],[84,3],[85,3],[86,6],[87,4],[88,11],[89,9],[90,4],[91,4],[92,4],[93,9],[94,6],[95,2],[96,9],[97,10],[98,6],[100,2]],"sum":2.21724},"run_timeouts":0,"seconds":1.856292083,"submitted":110,"wait":{"buckets":[[48,1],[51,4],[52,2],[54,2],[55,1],[56,3],[57,1],[58,1],[60,3],[61,5],[62,1],[63,3],[64,1],[65,5],[66,2],[67,1],[69,4],[72,1],[73,1],[74,5],[77,3],[78,2],[79,3],[80,1],[81,3],[82,1],[83,1],[84,1],[85,1],[86,1],[88,1],[92,1],[95,1],[97,2],[98,1],[99,5],[100,9],[101,8],[102,1],[103,4],[104,1]],"sum":2.700987997}},"name":"upload","running":[{"location":"crates/livepool-cli/src/demo/load.rs:107:26","name":"checksum photo-7153.jpg","running_for_seconds":0.03229632},{"location":"crates/livepool-cli/src/demo/load.rs:107:26","name":"checksum photo-7764.jpg","running_for_seconds":0.027704689}],"settings":{"allow_core_timeout":false,"core_size":2,"growth":"queue_first","keep_alive":"60s","max_size":2,"queue_capacity":100,"queue_timeout":"none","rejection":"abort","run_timeout":"none","stop_on_run_timeout":false,"target_run_time":"none"},"stats":{"active":2,"caller_ran":0,"cancelled":0,"completed":284,"discarded":0,"expired":0,"longest_running_seconds":0.03229632,"panicked":0,"peak_threads":2,"queued":11,"recent_peak_threads":2,"refused":0,"rejected":0,"run_timeouts":0,"submitted":297,"thread_failures":0,"thread_limit":2,"threads":2,"waiting":0}}],"refused":null,"settled":true,"source":"console://127.0.0.1:44615/demo"}');
INSERT INTO "instances" VALUES('demo','web-3',1798528487847,1,0,'SwtkSKYjZ1laTx_2ddoC6OmIj0ekhjun0Jc-WELoZeg','','{"digest":"SwtkSKYjZ1laTx_2ddoC6OmIj0ekhjun0Jc-WELoZeg","error":null,"follows":true,"livepool":"0.1.0","more_pools":0,"pools":[{"health":{"level":"ok","reason":null},"interval":{"busy_threads":8.8428,"completed":312,"expired":0,"reachable_threads":32,"rejected":0,"run":{"buckets":[[93,1],[94,18],[95,26],[96,55],[97,50],[98,56],[99,59],[100,47]],"sum":15.915202},"run_timeouts":0,"seconds":1.818749937,"submitted":319,"wait":{"buckets":[[49,2],[50,2],[51,2],[52,3],[53,1],[54,1],[55,2],[56,7],[57,10],[58,12],[59,15],[60,23],[61,16],[62,18],[63,11],[64,20],[65,10],[66,3],[67,3],[68,6],[69,8],[70,10],[71,10],[72,10],[73,8],[74,5],[75,6],[76,19],[77,7],[78,10],[79,6],[80,11],[81,8],[82,4],[83,8],[84,4],[85,5],[86,1],[87,4],[88,1]],"sum":0.299775153}},"name":"query","running":[{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 3274","running_for_seconds":0.042325465},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 2910","running_for_seconds":0.042316308},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 1863","running_for_seconds":0.042287795}],"settings":{"allow_core_timeout":true,"core_size":3,"growth":"eager","keep_alive":"5s","max_size":32,"queue_capacity":200,"queue_timeout":"none","rejection":"abort","run_timeout":"none","stop_on_run_timeout":false,"target_run_time":"none"},"stats":{"active":11,"caller_ran":0,"cancelled":0,"completed":764,"discarded":0,"expired":0,"longest_running_seconds":0.042325465,"panicked":0,"peak_threads":17,"queued":0,"recent_peak_threads":17,"refused":0,"rejected":0,"run_timeouts":0,"submitted":775,"thread_failures":0,"thread_limit":32,"threads":17,"waiting":0}},{"health":{"level":"ok","reason":null},"interval":{"busy_threads":9.7206,"completed":343,"expired":0,"reachable_threads":64,"rejected":0,"run":{"buckets":[[94,20],[95,33],[96,58],[97,47],[98,62],[99,58],[100,65]],"sum":17.6799},"run_timeouts":0,"seconds":1.818800421,"submitted":346,"wait":{"buckets":[[0,2],[49,2],[50,4],[51,3],[52,4],[53,5],[54,1],[55,4],[56,9],[57,4],[58,20],[59,9],[60,19],[61,10],[62,6],[63,4],[64,2],[65,3],[66,4],[67,3],[68,9],[69,5],[70,4],[71,9],[72,17],[73,17],[74,10],[75,3],[76,12],[77,8],[78,6],[79,10],[80,16],[81,14],[82,6],[83,4],[84,11],[85,8],[86,2],[87,2],[88,7],[89,4],[90,3],[91,5],[92,6],[93,7],[94,7],[95,6],[96,4],[97,3]],"sum":1.50562035}},"name":"search","running":[{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 8705","running_for_seconds":0.043828835},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 1286","running_for_seconds":0.043795583},{"location":"crates/livepool-cli/src/demo/load.rs:111:26","name":"simulated lookup 1113","running_for_seconds":0.043753524}],"settings":{"allow_core_timeout":false,"core_size":1,"growth":"auto","keep_alive":"60s","max_size":64,"queue_capacity":200,"queue_timeout":"none","rejection":"abort","run_timeout":"none","stop_on_run_timeout":false,"target_run_time":"none"},"stats":{"active":11,"caller_ran":0,"cancelled":0,"completed":777,"discarded":0,"expired":0,"longest_running_seconds":0.043828835,"panicked":0,"peak_threads":19,"queued":0,"recent_peak_threads":19,"refused":0,"rejected":0,"run_timeouts":0,"submitted":788,"thread_failures":0,"thread_limit":20,"threads":19,"waiting":0}},{"health":{"level":"ok","reason":null},"interval":{"busy_threads":0.4673,"completed":92,"expired":0,"reachable_threads":2,"rejected":0,"run":{"buckets":[[80,2],[81,7],[82,2],[83,2],[84,13],[85,7],[86,5],[87,8],[88,14],[89,11],[90,7],[91,7],[92,4],[93,2],[94,1]],"sum":0.847118},"run_timeouts":0,"seconds":1.818802255,"submitted":94,"wait":{"buckets":[[52,3],[53,3],[54,5],[55,1],[56,12],[57,7],[58,2],[59,4],[60,3],[61,6],[62,3],[63,3],[64,4],[65,3],[66,1],[67,1],[68,3],[69,1],[71,1],[72,3],[74,2],[76,3],[77,4],[78,2],[79,1],[80,5],[81,2],[83,2],[86,1],[87,1]],"sum":0.065672201}},"name":"upload","running":[{"location":"crates/livepool-cli/src/demo/load.rs:107:26","name":"checksum photo-7165.jpg","running_for_seconds":0.002784751}],"settings":{"allow_core_timeout":false,"core_size":2,"growth":"queue_first","keep_alive":"60s","max_size":2,"queue_capacity":100,"queue_timeout":"none","rejection":"abort","run_timeout":"none","stop_on_run_timeout":false,"target_run_time":"none"},"stats":{"active":1,"caller_ran":0,"cancelled":0,"completed":218,"discarded":0,"expired":0,"longest_running_seconds":0.002784751,"panicked":0,"peak_threads":2,"queued":1,"recent_peak_threads":2,"refused":0,"rejected":0,"run_timeouts":0,"submitted":220,"thread_failures":0,"thread_limit":2,"threads":2,"waiting":0}}],"refused":null,"settled":true,"source":"console://127.0.0.1:44615/demo"}');
CREATE TABLE livepool_schema (version bigint PRIMARY KEY);
INSERT INTO "livepool_schema" VALUES(1);
CREATE TABLE overrides (
  app text NOT NULL,
  instance text NOT NULL,
  author text NOT NULL,
  reason text NOT NULL,
  expires bigint NOT NULL,
  pools text NOT NULL,
  PRIMARY KEY (app, instance)
);
INSERT INTO "overrides" VALUES('demo','web-3','root token','hot',1798532081686,'{"query":{"allow_core_timeout":true,"core_size":3,"keep_alive":"5s"}}');
CREATE TABLE rounds (number bigint NOT NULL, began bigint NOT NULL);
INSERT INTO "rounds" VALUES(5,1798528489322);
CREATE TABLE texts (app text NOT NULL, number bigint NOT NULL, body text NOT NULL, PRIMARY KEY (app, number));
INSERT INTO "texts" VALUES('demo',1,'[pools.query]                   # each task waits about 50 ms for a simulated downstream
core_size = 2
max_size = 4                    # too few for the peak; try 32
queue_capacity = 200
growth = "eager"
keep_alive = "10s"

[pools.search]                  # the same tasks, on a pool that sizes itself
core_size = 1
max_size = 64
queue_capacity = 200
growth = "auto"

[pools.upload]                  # each task computes for about 5 ms
core_size = 2
max_size = 2
queue_capacity = 100

[alerts]
service = "demo"
check_every = "1s"              # quicker than production wants, like the times below
quiet = "30s"

[alerts.rules]
queue_full = { for = "2s" }
busy = { for = "20s" }
');
INSERT INTO "texts" VALUES('demo',2,'[pools.query]                   # each task waits about 50 ms for a simulated downstream
core_size = 2
max_size = 32                    # too few for the peak; try 32
queue_capacity = 200
growth = "eager"
keep_alive = "10s"

[pools.search]                  # the same tasks, on a pool that sizes itself
core_size = 1
max_size = 64
queue_capacity = 200
growth = "auto"

[pools.upload]                  # each task computes for about 5 ms
core_size = 2
max_size = 2
queue_capacity = 100

[alerts]
service = "demo"
check_every = "1s"              # quicker than production wants, like the times below
quiet = "30s"

[alerts.rules]
queue_full = { for = "2s" }
busy = { for = "20s" }
');
INSERT INTO "texts" VALUES('demo',3,'[pools.query]                   # each task waits about 50 ms for a simulated downstream
core_size = 2
max_size = 34                    # too few for the peak; try 32
queue_capacity = 200
growth = "eager"
keep_alive = "10s"

[pools.search]                  # the same tasks, on a pool that sizes itself
core_size = 1
max_size = 64
queue_capacity = 200
growth = "auto"

[pools.upload]                  # each task computes for about 5 ms
core_size = 2
max_size = 2
queue_capacity = 100

[alerts]
service = "demo"
check_every = "1s"              # quicker than production wants, like the times below
quiet = "30s"

[alerts.rules]
queue_full = { for = "2s" }
busy = { for = "20s" }
');
INSERT INTO "texts" VALUES('demo',4,'[pools.query]                   # each task waits about 50 ms for a simulated downstream
core_size = 2
max_size = 40                    # too few for the peak; try 32
queue_capacity = 200
growth = "eager"
keep_alive = "10s"

[pools.search]                  # the same tasks, on a pool that sizes itself
core_size = 1
max_size = 64
queue_capacity = 200
growth = "auto"

[pools.upload]                  # each task computes for about 5 ms
core_size = 2
max_size = 2
queue_capacity = 100

[alerts]
service = "demo"
check_every = "1s"              # quicker than production wants, like the times below
quiet = "30s"

[alerts.rules]
queue_full = { for = "2s" }
busy = { for = "20s" }
');
INSERT INTO "texts" VALUES('demo',5,'[pools.query]                   # each task waits about 50 ms for a simulated downstream
core_size = 2
max_size = 41                    # too few for the peak; try 32
queue_capacity = 200
growth = "eager"
keep_alive = "10s"

[pools.search]                  # the same tasks, on a pool that sizes itself
core_size = 1
max_size = 64
queue_capacity = 200
growth = "auto"

[pools.upload]                  # each task computes for about 5 ms
core_size = 2
max_size = 2
queue_capacity = 100

[alerts]
service = "demo"
check_every = "1s"              # quicker than production wants, like the times below
quiet = "30s"

[alerts.rules]
queue_full = { for = "2s" }
busy = { for = "20s" }
');
CREATE TABLE tokens (
  hash text PRIMARY KEY,
  id bigint NOT NULL,
  kind text NOT NULL,
  name text NOT NULL,
  person text NOT NULL,
  app text NOT NULL,
  role text NOT NULL,
  created bigint NOT NULL,
  expires bigint NOT NULL
);
INSERT INTO "tokens" VALUES('xrhhV-dMlIackYxwunzFwrVRVlTHiK0dPefiidhSiK4',7,'session','','bob','*','administrator',1798528481567,1798571681567);
INSERT INTO "tokens" VALUES('KKweEGMOsqvXof_blhFGOENZFrjAbphSgelLWY4sewY',8,'personal','deploy','bob','*','operator',1798528481578,0);
INSERT INTO "tokens" VALUES('MXKuFFXHAiYEU5-BDM9XEoGLTnw0JFyEsvvsQQX0NHw',9,'instance','fleet','demo','demo','instance',1798528481586,0);
CREATE TABLE users (name text PRIMARY KEY, password text NOT NULL);
INSERT INTO "users" VALUES('ada','$argon2id$v=19$m=19456,t=2,p=1$wNDf3aBElA2SUh8p9Jy15g$3B1lZNdHgKDFnLnLD6VpLCzdBQNAwhURph0CwFgfAmU');
INSERT INTO "users" VALUES('bob','$argon2id$v=19$m=19456,t=2,p=1$DpYu7MvcC6bPjO7zW9vYRQ$eTYb1LiGfZZ3VnGtWrcLpnj2eP4SNj5EXS35yVL/4AA');
CREATE TABLE versions (
  app text NOT NULL,
  number bigint NOT NULL,
  base bigint NOT NULL,
  state text NOT NULL,
  author text NOT NULL,
  person text NOT NULL,
  approver text NOT NULL,
  time bigint NOT NULL,
  decided bigint NOT NULL,
  restores bigint NOT NULL,
  reason text NOT NULL,
  outcome text NOT NULL,
  digest text NOT NULL,
  changes text NOT NULL,
  stage text NOT NULL,
  evidence text NOT NULL,
  PRIMARY KEY (app, number)
);
INSERT INTO "versions" VALUES('demo',1,0,'released','root token','root token','',1798528481161,1798528481162,0,'The demo''s own document','','-i-d5YDwqP11iE6CAOP2uNfVsm_3gTG1vL-gRO24_ew','[{"key":"alerts.check_every","new":"1s","old":"unset","pool":null},{"key":"alerts.quiet","new":"30s","old":"unset","pool":null},{"key":"alerts.rules.busy.for","new":"20s","old":"unset","pool":null},{"key":"alerts.rules.queue_full.for","new":"2s","old":"unset","pool":null},{"key":"alerts.service","new":"demo","old":"unset","pool":null},{"key":"declared","new":"true","old":"false","pool":"query"},{"key":"core_size","new":"2","old":"unset","pool":"query"},{"key":"growth","new":"eager","old":"unset","pool":"query"},{"key":"keep_alive","new":"10s","old":"unset","pool":"query"},{"key":"max_size","new":"4","old":"unset","pool":"query"},{"key":"queue_capacity","new":"200","old":"unset","pool":"query"},{"key":"declared","new":"true","old":"false","pool":"search"},{"key":"core_size","new":"1","old":"unset","pool":"search"},{"key":"growth","new":"auto","old":"unset","pool":"search"},{"key":"max_size","new":"64","old":"unset","pool":"search"},{"key":"queue_capacity","new":"200","old":"unset","pool":"search"},{"key":"declared","new":"true","old":"false","pool":"upload"},{"key":"core_size","new":"2","old":"unset","pool":"upload"},{"key":"max_size","new":"2","old":"unset","pool":"upload"},{"key":"queue_capacity","new":"100","old":"unset","pool":"upload"}]','null','{"counted":{},"pools":{},"round":0,"watched":0}');
INSERT INTO "versions" VALUES('demo',2,1,'released','bob','bob','',1798528481608,1798528481609,0,'peak','','C3lBdIFgnTWi0wHBzs4kVEBYhPI75MZBB8P7FONojLw','[{"key":"max_size","new":"32","old":"4","pool":"query"}]','null','{"counted":{},"pools":{},"round":0,"watched":0}');
INSERT INTO "versions" VALUES('demo',3,2,'rolled_back','bob','bob','',1798528481638,1798528481648,0,'','Rolled back by root token: no','z6Nw1cM4ZW2pEdx9KFXU0QJWI0DZqYOY-YtIymT8WWQ','[{"key":"max_size","new":"34","old":"32","pool":"query"}]','{"changed":["query"],"first":["web-1"],"size":{"instances":1},"watch":3600000}','{"counted":{},"pools":{"query":{"before":{"first":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":4.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}},"others":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":8.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}}},"since":{"first":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":0.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}},"others":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":0.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}}}},"search":{"before":{"first":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":64.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}},"others":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":128.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}}},"since":{"first":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":0.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}},"others":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":0.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}}}},"upload":{"before":{"first":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":2.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}},"others":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":4.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}}},"since":{"first":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":0.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}},"others":{"busy_threads":0.0,"completed":0.0,"expired":0.0,"reachable_threads":0.0,"rejected":0.0,"run":{"buckets":[],"sum":0.0},"run_timeouts":0.0,"seconds":0.0,"submitted":0.0,"wait":{"buckets":[],"sum":0.0}}}}},"round":0,"watched":0}');
INSERT INTO "versions" VALUES('demo',4,2,'staging','bob','bob','root token',1798528486734,1798528486798,0,'','','7mfTRNLfwW_IGBzldeR1olO94C7yYuUa9Qm1zXsGdFA','[{"key":"max_size","new":"40","old":"32","pool":"query"}]','{"changed":["query"],"first":["web-1"],"size":{"instances":1},"watch":3600000}','{"counted":{"web-1":1798528488876,"web-2":1798528487487,"web-3":1798528487847},"pools":{"query":{"before":{"first":{"busy_threads":5.9211,"completed":223.0,"expired":0.0,"reachable_threads":32.0,"rejected":0.0,"run":{"buckets":[[94,17],[95,23],[96,33],[97,33],[98,37],[99,39],[100,41]],"sum":11.34723},"run_timeouts":0.0,"seconds":0.0,"submitted":223.0,"wait":{"buckets":[[50,1],[51,2],[52,2],[53,2],[55,4],[56,5],[57,5],[58,9],[59,8],[60,21],[61,15],[62,14],[63,4],[64,9],[65,12],[66,9],[67,3],[68,7],[69,6],[70,9],[71,10],[72,4],[73,5],[74,5],[75,1],[76,7],[77,6],[78,13],[79,2],[80,6],[81,4],[82,6],[83,1],[84,1],[85,1],[86,1],[87,3]],"sum":0.169039575}},"others":{"busy_threads":6.0616,"completed":231.0,"expired":0.0,"reachable_threads":32.0,"rejected":0.0,"run":{"buckets":[[94,18],[95,12],[96,39],[97,43],[98,48],[99,32],[100,39]],"sum":11.774522},"run_timeouts":0.0,"seconds":0.0,"submitted":234.0,"wait":{"buckets":[[49,1],[51,2],[53,3],[54,1],[55,3],[56,8],[57,8],[58,5],[59,12],[60,20],[61,16],[62,10],[63,3],[64,8],[65,9],[66,3],[67,4],[68,14],[69,4],[70,3],[71,2],[72,10],[73,6],[74,9],[75,7],[76,10],[77,4],[78,10],[79,7],[80,7],[81,5],[82,6],[83,6],[84,4],[86,1]],"sum":0.191083049}}},"since":{"first":{"busy_threads":10.5614,"completed":412.0,"expired":0.0,"reachable_threads":40.0,"rejected":0.0,"run":{"buckets":[[93,1],[94,26],[95,35],[96,83],[97,59],[98,61],[99,75],[100,72]],"sum":20.933424},"run_timeouts":0.0,"seconds":0.0,"submitted":410.0,"wait":{"buckets":[[48,1],[49,1],[50,3],[51,2],[52,3],[53,3],[55,1],[56,12],[57,9],[58,11],[59,14],[60,17],[61,18],[62,15],[63,16],[64,10],[65,23],[66,16],[67,15],[68,14],[69,22],[70,20],[71,14],[72,16],[73,15],[74,8],[75,16],[76,6],[77,13],[78,12],[79,10],[80,21],[81,7],[82,3],[83,5],[84,13],[85,3],[86,2],[87,2]],"sum":0.360187189}},"others":{"busy_threads":8.6921,"completed":327.0,"expired":0.0,"reachable_threads":32.0,"rejected":0.0,"run":{"buckets":[[94,25],[95,20],[96,54],[97,58],[98,60],[99,54],[100,56]],"sum":16.676028},"run_timeouts":0.0,"seconds":0.0,"submitted":333.0,"wait":{"buckets":[[49,1],[50,2],[51,1],[52,5],[53,2],[55,3],[56,14],[57,13],[58,13],[59,14],[60,22],[61,14],[62,17],[63,10],[64,15],[65,8],[66,9],[67,5],[68,9],[69,7],[70,7],[71,12],[72,16],[74,6],[75,6],[76,15],[77,4],[78,16],[79,9],[80,13],[81,8],[82,11],[83,6],[84,12],[85,2]],"sum":0.301654413}}}},"search":{"before":{"first":{"busy_threads":6.1454,"completed":228.0,"expired":0.0,"reachable_threads":64.0,"rejected":0.0,"run":{"buckets":[[94,11],[95,17],[96,45],[97,39],[98,44],[99,32],[100,40]],"sum":11.620485},"run_timeouts":0.0,"seconds":0.0,"submitted":233.0,"wait":{"buckets":[[48,1],[49,2],[50,1],[52,1],[53,1],[54,6],[55,2],[56,9],[57,13],[58,9],[59,17],[60,23],[61,11],[62,5],[63,9],[64,4],[65,4],[66,2],[68,5],[69,5],[70,4],[71,2],[72,2],[73,5],[74,4],[76,1],[77,9],[78,6],[79,3],[80,13],[81,4],[82,7],[83,7],[84,3],[85,1],[86,5],[87,5],[88,3],[89,3],[90,3],[91,1],[92,4],[94,2],[95,1]],"sum":0.514547564}},"others":{"busy_threads":6.1931,"completed":239.0,"expired":0.0,"reachable_threads":64.0,"rejected":0.0,"run":{"buckets":[[94,18],[95,17],[96,39],[97,48],[98,43],[99,37],[100,37]],"sum":12.022284},"run_timeouts":0.0,"seconds":0.0,"submitted":242.0,"wait":{"buckets":[[49,5],[50,3],[52,2],[53,3],[54,7],[55,12],[56,12],[57,15],[58,14],[59,9],[60,18],[61,10],[62,5],[63,8],[64,10],[65,3],[67,1],[68,8],[69,6],[70,4],[71,5],[72,11],[73,5],[74,1],[75,3],[76,4],[77,2],[78,8],[79,6],[80,3],[81,5],[82,4],[83,2],[84,4],[85,3],[86,2],[87,1],[88,4],[89,1],[90,3],[92,6],[95,1]],"sum":0.392985932}}},"since":{"first":{"busy_threads":10.9522,"completed":420.0,"expired":0.0,"reachable_threads":64.0,"rejected":0.0,"run":{"buckets":[[93,1],[94,26],[95,29],[96,71],[97,88],[98,63],[99,67],[100,75]],"sum":21.514284},"run_timeouts":0.0,"seconds":0.0,"submitted":420.0,"wait":{"buckets":[[48,3],[49,2],[50,2],[51,6],[52,3],[53,4],[54,4],[55,3],[56,10],[57,7],[58,11],[59,13],[60,21],[61,15],[62,10],[63,8],[64,14],[65,4],[66,12],[67,4],[68,23],[69,16],[70,7],[71,9],[72,12],[73,18],[74,4],[75,4],[76,7],[77,17],[78,7],[79,14],[80,26],[81,10],[82,14],[83,4],[84,15],[85,18],[86,11],[87,8],[88,6],[89,1],[90,4],[91,4],[92,4],[93,1]],"sum":0.875114749}},"others":{"busy_threads":8.3315,"completed":318.0,"expired":0.0,"reachable_threads":64.0,"rejected":0.0,"run":{"buckets":[[93,1],[94,25],[95,28],[96,49],[97,55],[98,55],[99,56],[100,49]],"sum":15.96961},"run_timeouts":0.0,"seconds":0.0,"submitted":323.0,"wait":{"buckets":[[48,3],[49,3],[50,3],[51,2],[52,3],[53,3],[54,6],[55,5],[56,15],[57,11],[58,13],[59,6],[60,16],[61,12],[62,13],[63,6],[64,12],[65,6],[66,7],[67,3],[68,13],[69,7],[70,2],[71,6],[72,4],[73,5],[74,8],[75,5],[76,14],[77,9],[78,10],[79,8],[80,6],[81,5],[82,12],[83,8],[84,18],[85,5],[86,7],[87,4],[88,5],[89,2],[90,2],[91,1],[92,2],[93,2]],"sum":0.588790745}}}},"upload":{"before":{"first":{"busy_threads":0.1998,"completed":62.0,"expired":0.0,"reachable_threads":2.0,"rejected":0.0,"run":{"buckets":[[80,7],[81,6],[82,3],[83,5],[84,7],[85,7],[86,8],[87,6],[88,8],[89,2],[90,2],[91,1]],"sum":0.382342},"run_timeouts":0.0,"seconds":0.0,"submitted":62.0,"wait":{"buckets":[[51,1],[52,6],[53,4],[54,2],[55,1],[56,6],[57,5],[58,4],[59,2],[60,7],[61,3],[62,2],[63,1],[64,2],[65,1],[67,1],[68,2],[70,5],[71,1],[72,1],[73,1],[78,1],[79,2],[81,1]],"sum":0.015612068}},"others":{"busy_threads":0.1764,"completed":58.0,"expired":0.0,"reachable_threads":2.0,"rejected":0.0,"run":{"buckets":[[79,1],[80,5],[81,1],[82,6],[83,4],[84,7],[85,13],[86,5],[87,6],[88,5],[89,5]],"sum":0.344729},"run_timeouts":0.0,"seconds":0.0,"submitted":58.0,"wait":{"buckets":[[52,6],[53,2],[54,4],[55,1],[56,8],[57,3],[58,6],[60,4],[61,3],[62,1],[63,4],[64,3],[65,1],[69,2],[70,3],[71,2],[72,1],[73,1],[74,1],[76,2]],"sum":0.010317356}}},"since":{"first":{"busy_threads":0.7984,"completed":105.0,"expired":0.0,"reachable_threads":2.0,"rejected":0.0,"run":{"buckets":[[82,4],[83,6],[84,1],[85,7],[86,8],[87,10],[88,14],[89,14],[90,11],[91,5],[92,4],[93,5],[94,3],[95,4],[96,4],[97,2],[98,1],[99,1],[100,1]],"sum":1.551237},"run_timeouts":0.0,"seconds":0.0,"submitted":113.0,"wait":{"buckets":[[50,1],[52,3],[53,3],[54,4],[55,1],[56,7],[57,4],[58,5],[59,2],[60,2],[61,6],[62,2],[63,3],[64,2],[65,5],[66,2],[67,1],[68,1],[69,4],[70,1],[73,5],[74,4],[75,1],[76,5],[77,4],[78,3],[79,2],[80,6],[81,3],[82,1],[84,3],[85,3],[88,1],[89,1],[93,1],[94,1],[98,1],[100,1]],"sum":0.303069844}},"others":{"busy_threads":0.4311,"completed":87.0,"expired":0.0,"reachable_threads":2.0,"rejected":0.0,"run":{"buckets":[[78,1],[79,1],[80,2],[81,2],[82,5],[83,3],[84,7],[85,8],[86,12],[87,7],[88,11],[89,10],[90,4],[91,3],[92,5],[93,3],[94,1],[95,2]],"sum":0.831084},"run_timeouts":0.0,"seconds":0.0,"submitted":88.0,"wait":{"buckets":[[49,1],[50,1],[51,1],[52,5],[53,5],[54,5],[55,3],[56,7],[57,3],[58,3],[59,3],[60,5],[61,1],[62,4],[63,2],[64,5],[65,3],[66,1],[67,1],[68,1],[69,4],[70,1],[71,1],[72,3],[73,1],[74,3],[75,1],[76,3],[77,2],[78,2],[79,2],[80,1],[85,2],[86,1]],"sum":0.047207457}}}}},"round":5,"watched":4000}');
INSERT INTO "versions" VALUES('demo',5,2,'proposed','bob','bob','',1798528486774,1798528486776,0,'','','3f97Icxc8UR-hr3LYQUlZVT4C_iZ5Y8SqawtIS0TBV4','[{"key":"max_size","new":"41","old":"32","pool":"query"}]','null','{"counted":{},"pools":{},"round":0,"watched":0}');
CREATE INDEX versions_by_state ON versions (state, app);
CREATE INDEX history_by_time ON history (time, app);
CREATE INDEX audit_by_app ON audit (app, number);
COMMIT;
