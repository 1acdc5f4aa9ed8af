from tests.http.pages import expect, explain, teach
from tests.http.servers import LESSONS, in_process

FIELDS = {"feature_field": ["sender", "links", "mixed", "unseen"]}
LEARNED = [
    LESSONS[0] | {"sender": "12345", "links": 3, "mixed": "777"},
    LESSONS[1] | {"sender": "ann", "links": 0, "mixed": 5},
]


def test_digits_are_a_number_only_where_the_model_has_learned_numbers(tmp_path):
    with in_process(tmp_path, **FIELDS) as server:
        server.learn(*LEARNED)
    cases = [
        ("sender", "12345", "12345"),
        ("sender", "999", "999"),
        ("sender", "null", "null"),
        ("sender", '["a", "7"]', ["a", "7"]),
        ("sender", "[" * 10**5, "[" * 10**5),
        ("links", "4000", 4000),
        ("links", "-0.5", -0.5),
        ("links", "007", "007"),
        ("links", "9" * 400, "9" * 400),
        ("links", "1e999", "1e999"),
        ("mixed", "777", "777"),
        ("mixed", "778", 778),
        ("unseen", "1", "1"),
    ]
    with in_process(tmp_path) as server:
        for name, typed, meant in cases:
            assert server.http.post("/form/fields", json={name: typed}).json() == {name: meant}


def test_the_form_sends_what_the_model_has_learned_and_no_empty_text(screen, tmp_path):
    with in_process(tmp_path, **FIELDS) as server:
        server.learn(*LEARNED)
        screen.goto(server.url)
        screen.fill("#fields [name=sender]", "12345")
        screen.fill("#fields [name=links]", "3")
        for blank in "", " \n":
            explain(screen, blank)
            expect(screen.locator("#teach")).to_have_text("An empty text cannot be taught.")
        expect(screen.locator("#words")).to_contain_text("sender: 12345")
        expect(screen.locator("#words")).to_contain_text("links: 3 to 4")
        with screen.expect_request("**/learn") as taught:
            teach(screen, "okapi", "ham")
        assert taught.value.post_data_json.items() > {"sender": "12345", "links": 3}.items()
