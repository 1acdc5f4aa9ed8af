"""Among other programs: their fields, formats, headers and topics, and `send`."""

import orjson

from tests.kafka.harness import ROOT, App, Record
from tests.kafka.using import clients, learned, stream_nb

TEAMS = {"billing": "refund my invoice", "support": "the app crashes", "legal": "a court order"}


def mail(subject):
    return f"From: a@example.com\nSubject: {subject}\n\nAbout {subject}.\n".encode()


@clients("kafka-python")
def test_the_ticket_config_routes_by_verdict(broker, client, name, tmp_path):
    def ticket(id, team):
        subject, _, body = TEAMS[team].partition(" ")
        return {"ticket": {"id": id, "subject": subject, "body": body, "customer": f"c{id}"}}

    teams = [*TEAMS] * 20
    tickets = [ticket(id, team) | {"team": team} for id, team in enumerate(teams)]
    routes = {label: f"{name}.{label}" for label in ("Billing", "support", "unsure")}
    options = ["--config", ROOT / "configs/tickets.toml", "--copy-header", "traceparent"]
    options += [f"--route={label}={topic}" for label, topic in routes.items()]
    with App(broker, client, name, tmp_path, 1, options) as app:
        app.create(routes["support"], 3)
        for id, value in enumerate(tickets):
            app.send([Record(value, b"%d" % id, 0, 0, [("traceparent", b"%d" % id), ("a", b"b")])])
        worker = app.run()

        ids = []
        for label, topic in [*routes.items(), ("legal", app.output)]:
            assert app.read(topic)
            for record in app.read(topic):
                answer = orjson.loads(record.value)
                assert ("unsure" if answer["unsure"] else answer["label"]) == label.lower()
                assert answer["input"] == {"ticket.customer": f"c{answer['id']}"}
                assert record.key == b"%d" % answer["id"]
                assert record.headers == [("traceparent", record.key)]
                ids.append(answer["id"])
        assert sorted(ids) == list(range(60))
        assert learned(worker) == dict.fromkeys(TEAMS, 20)


@clients("librdkafka")
def test_the_spam_config_learns_from_sent_mail_and_clicks(broker, client, name, tmp_path):
    for label, subject in {"ham": "lunch", "spam": "prize"}.items():
        (tmp_path / "mail" / label).mkdir(parents=True)
        for i in range(10):
            (tmp_path / "mail" / label / f"{i}.eml").write_bytes(mail(f"{subject} {i}"))
    feedback = f"{name}-clicks"
    options = ["--config", ROOT / "configs/spam.toml", "--feedback", feedback]
    with App(broker, client, name, tmp_path, 1, options) as app:
        app.create(feedback)
        sent = stream_nb(app, "send", tmp_path / "mail", "--topic", app.input)
        assert sent.returncode == 0, sent.stderr
        app.send([mail("prize") + b"caf\xe9"])
        app.send([{"id": "0:20", "label": "spam"}], feedback)
        assert learned(app.run()) == {"ham": 10, "spam": 11}
        assert (app.answers()[-1]["id"], app.answers()[-1]["label"]) == ("0:20", "spam")
        assert not app.errors()


@clients("librdkafka")
def test_kafkas_console_tools_with_plain_text(broker, client, name, tmp_path):
    lines = "label:spam\twin a prize\nlabel:ham\tlunch at noon\nsource:web\ta prize to win\n"
    with App(broker, client, name, tmp_path) as app:
        reading = ["--reader-property", "parse.headers=true"]
        broker.tool("ConsoleProducer", "--topic", app.input, *reading, stdin=lines)
        app.run("a", "--format", "text", "--label-header", "label")
        printed = broker.tool(
            "consumer.ConsoleConsumer",
            *("--topic", app.output, "--from-beginning", "--max-messages", "3"),
            *("--isolation-level", "read_committed"),
        )
        answers = [orjson.loads(line) for line in printed.splitlines() if line.startswith("{")]
        assert [answer["label"] for answer in answers] == [None, None, "spam"]


@clients("kafka-python")
def test_send_takes_json_lines_and_tables(broker, client, name, tmp_path):
    def send(file, content, *options):
        (tmp_path / file).write_text(content)
        before = len(app.read(topic))
        done = stream_nb(app, "send", tmp_path / file, "--topic", topic, *options)
        return done, app.read(topic)[before:]

    with App(broker, client, name, tmp_path) as app:
        topic, first = f"{name}-new", '{"id": "m1",  "text": "hi", "more": [1]}'
        long = orjson.dumps({"text": "x" * (1 << 20)}).decode()
        done, records = send("a.jsonl", f'{first}\n{long}\n{{"id": "m1", "label": null}}\n')
        assert done.returncode == 1
        assert "over Kafka's limit" in done.stderr
        assert [record.key for record in records] == [b"m1", b"m1"]
        assert records[0].value == first.encode()

        done, records = send("b.csv", 'label,text\nspam,"win, now"\nham,café at noon\n')
        assert done.returncode == 0, done.stderr
        sent = [orjson.loads(record.value) for record in records]
        assert [(one["label"], one["text"]) for one in sent] == [
            ("spam", "win, now"),
            ("ham", "café at noon"),
        ]

        app.create(small := f"{name}-small", 1, {"max.message.bytes": 5000})
        done, _ = send("d.txt", "a short line\n" * 1000, "--topic", small)
        assert done.returncode == 0, done.stderr
        assert orjson.loads(app.read(small)[999].value)["text"] == "a short line"

        done, [record] = send(
            "c.jsonl", '{"id": 1, "p": {"body": "hi"}}\n', "--text-field", "p.body"
        )
        assert orjson.loads(record.value) == {
            "id": 1,
            "p": {"body": "hi"},
            "text": "hi",
            "label": None,
        }
