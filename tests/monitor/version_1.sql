-- A database of schema version 1. Every release must open it: never change this file.
BEGIN TRANSACTION;
CREATE TABLE casecast_events (
	id INTEGER NOT NULL,
	case_id TEXT NOT NULL,
	activity TEXT NOT NULL,
	time BIGINT NOT NULL,
	twin INTEGER NOT NULL,
	attributes TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (case_id, time, activity, twin)
);
INSERT INTO "casecast_events" VALUES(1,'7','Open',1719817200000000,0,'{"amount":1.5,"items":2,"urgent":true,"owner":"Desk 1","due":"2024-08-01T10:00:00+00:00"}');
INSERT INTO "casecast_events" VALUES(2,'7','Close',1719903600000000,0,'{"amount":null,"items":null,"urgent":null,"owner":null,"due":null}');
INSERT INTO "casecast_events" VALUES(3,'8','Open',1719990000000000,0,'{"amount":3.0,"items":1,"urgent":false,"owner":"Desk 2","due":null}');
CREATE TABLE casecast_forecasts (
	id INTEGER NOT NULL,
	model INTEGER NOT NULL,
	case_id TEXT NOT NULL,
	step INTEGER NOT NULL,
	time BIGINT NOT NULL,
	next_activity TEXT NOT NULL,
	p_closed DOUBLE NOT NULL,
	next_probability DOUBLE NOT NULL,
	next_in_days DOUBLE NOT NULL,
	next_in_days_mean DOUBLE NOT NULL,
	remaining_days DOUBLE NOT NULL,
	remaining_days_low DOUBLE NOT NULL,
	remaining_days_high DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "casecast_forecasts" VALUES(1,1,'7',1,1719817200000000,'Close',0.0,0.9,1.0,1.0,1.0,0.5,2.0);
CREATE TABLE casecast_models (
	version INTEGER NOT NULL,
	created BIGINT NOT NULL,
	reason TEXT NOT NULL,
	digest TEXT NOT NULL,
	withdrawn BOOLEAN NOT NULL,
	content BLOB,
	PRIMARY KEY (version)
);
INSERT INTO "casecast_models" VALUES(1,1720000000000000,'first','00',1,NULL);
CREATE TABLE casecast_renewals (
	id INTEGER NOT NULL,
	created BIGINT NOT NULL,
	as_of BIGINT NOT NULL,
	events BIGINT NOT NULL,
	reason TEXT NOT NULL,
	verdict TEXT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "casecast_renewals" VALUES(1,1720000000000000,1720000000000000,3,'first','Trained a first model.');
CREATE TABLE casecast_state (
	id INTEGER NOT NULL,
	version INTEGER NOT NULL,
	reading TEXT,
	attributes TEXT NOT NULL,
	events BIGINT NOT NULL,
	latest BIGINT,
	PRIMARY KEY (id)
);
INSERT INTO "casecast_state" VALUES(1,1,'{"case": "Ticket", "activity": "Step", "timestamp": "When", "untimed": false, "clock": null, "start": null, "milestones": [], "lifecycle": null, "transitions": null, "completions_only": false, "timezone": "Europe/Paris", "time_format": null, "decimal": ".", "text": ["owner"], "charset": null, "sheet": null}','{"amount": "number", "items": "integer", "urgent": "truth", "owner": "text", "due": "time"}',3,1719990000000000);
COMMIT;
