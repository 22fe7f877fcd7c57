"""What is taken for a credential: by masking, which may err towards hiding, and by `no_secrets`, which may not."""

import json

import pytest
from builders import episode, suite

import assay

S = "Zq7hunter2Xy"
FORMS = [
    f"PASSWORD={S}", f"PASSWORD=a&{S}", f"PASSWORD=${S}", f"password=p;w,{S}", f"export DB_PASS='{S} x'", f"PASSWORD=[{S}",
    f"PASSWORD=ab'c{S}", f"password: {S}", f"Password: {S}. Keep it safe", f"**Password:** `{S}`", f"**API key**: {S}",
    f"passphrase = {S}", f'password: str = "{S}"', f"'password' => '{S}'", f'os.environ["API_KEY"] = "{S}"', f'token := "{S}"',
    f"GITHUB_TOKEN={S}", f"sessionToken: {S}", f"client_secret={S}&scope=x", f"https://x.test/?token={S}&page=2",
    f"private_key: {S}", f"SECRET_KEY_BASE={S}", f"Server=db;Uid=bob;Pwd={S};Port=1", f"<password>{S}</password>",
    f"Authorization: Token {S}", f"Authorization: {S}", f"curl -H 'X-Api-Key: {S}'", f'-H "Proxy-Authorization: Weird {S}"',
    f"Cookie: sid={S}", f"mysql -u root --password {S}", f"tool --api-key '{S}'", f"tool --client-secret={S}",
    f"mysql -uroot -p{S} db", f"sshpass -p {S} ssh x", f"docker login -u bob -p {S}", f"redis-cli -h x -a {S}",
    f"curl -u bob:{S} x", f"curl -s --user 'bob:{S}' x", f"curl x \\\n  -ubob:{S}", f"postgres://bob:p@{S}@db/x",
    f"Your password is {S}.", f"machine x login bob password {S}", f"CREATE USER bob PASSWORD '{S}'",
    json.dumps({"password": f"${S}"}), json.dumps({"password": f'a"b {S}'}), json.dumps({"secret": f"ü{S}"}, indent=4),
    json.dumps({"body": json.dumps({"inner": json.dumps({"token": S})})}), str({"id_token": S}), json.dumps({"api_keys": [S]}),
    f'{{"password": "{S}', f'{{"password": "{S}...[TRUNCATED]', f"Cookie: theme=dark; sid={S}", f'Authorization: Token token="{S}"',
    f"curl -u 'bob:a b {S}'", f"curl -u {S}: x", f"x --password \\\n  {S}", f"- name: DB_PASSWORD\n  value: {S}", f"password: |\n  {S}",
    f"password:\n  {S}", f'<add key="ApiKey" value="{S}"/>', f"DB_PASSWORD_PROD={S}", f"API_KEY_2={S}", f"user[password]={S}",
    f'auth=("bob", "{S}")', f'const API_KEY: &str = "{S}"', f"IDENTIFIED BY '{S}'", f"The password for bob is {S}",
    f"Your password has been reset to {S}", f"| Password | {S} |", f"token: {S}==", f'{{"password": ",{S}"}}', f"postgres://bob:a/{S}@h/db",
    "log: " + json.dumps({"env": f"A=1\nPASSWORD={S}\nB=2"}), f"bob:{S}@tcp(db:3306)/shop", f"sqlcmd -S db -U sa -P '{S}'",
    f"echo {S} | sudo -S reboot", f"echo -n '{S}' | docker login -u bob --password-stdin", f"curl -b 'theme=dark; sid={S}' x",
    f'\x1b[34;1m"password"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m"{S}"\x1b[0m', f"\x1b[01;31m\x1b[KTOKEN\x1b[m\x1b[K={S}",
    json.dumps({"out": f"\x1b[1mpassword\x1b[0m: \x1b[32m{S}\x1b[0m"}), f"\x1b[32msk-{S}{S}\x1b[0m",
    rf'{{"db": "postgres:\/\/bob:{S}@db\/x"}}', f"/open?next=ftp%3A%2F%2Fbob%3A{S}%40host",
]  # fmt: skip
NOT_SECRETS = [
    "Password: 8-character minimum.", "Password: 12+ characters", "Password: case-sensitive, as before", "password: required",
    "Reset your password: https://example.com/v2/reset", "Your password is incorrect.", "The token is base64-encoded.",
    "Your password was changed on 2024-05-01.", "Secret: SHA-256 of the body", "Use the --password flag to set it.",
    "The bearer token-based-authentication-scheme is fine", "Use a sk-learn-compatible-estimator", "max_tokens=4096000",
    "Price per token: 0.000015", "Token: Ethereum", "next_page_token=CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA", "Authorization: required",
    "Set api_key=YOUR_API_KEY", "password=********", "password: xxxxxxxx", "api_key='<your key>'", "API_KEY=your-api-key-here",
    "api_key='sk-...'", "sk-xxxxxxxxxxxxxxxxxxxxxxxx", "sk-your-api-key-goes-here", "ghp_XXXXXXXXXXXXXXXXXXXXXXXX",
    "PASSWORD=${DB_PASSWORD}", "PASSWORD=$DB_PASSWORD", "TOKEN=$(cat token.txt)", "token: ${{ secrets.GITHUB_TOKEN }}",
    "password: '{{ vault_password }}'", "password=%(password)s", "password=[REDACTED]", "password=changeme", "PWD=/home/bob",
    "Authorization: Bearer $TOKEN", "Authorization: Bearer <token>", "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
    "curl -u user:password x", "curl -u $USER:$PASS x", "postgres://user:password@localhost/db", "https://user:${PASS}@host",
    "client = OpenAI(api_key=os.environ['OPENAI_API_KEY'])", 'api_key = os.getenv("OPENAI_API_KEY")', "password = getpass()",
    "connect(user=user, password=password)", "connect(password=db_password2, port=1)", "self.password = hashed", "secret = result",
    "apiKey: process.env.S3_API_KEY,", "token = await getToken()", "password: Optional[str] = None", "password: SecretStr",
    "access_token = response.json()['access_token']", "if password == other_password:", "private_key: ~/.ssh/id_ed25519",
    'f"password={password}"', '{"password": "string"}', '{"password": "must be at least 8 characters"}', 'eos_token="</s>"',
    '{"properties": {"password": {"type": "string", "minLength": 8}}}', "docker run -u 1000:1000 app", "mysql -u root -p mydb",
    'const token = authHeader?.split(" ")[1];', "password: user?.password,", "let password = &args[1];", "$token = $request->token;",
    "Auth::user()->id", 'print("Enter password: ", end="")', 'url = "https://h/?api_key=" + apiKey + "&q=" + q', "PASSWORD=yourpassword",
    ":param api_key: OpenAI's key", 'INVALID_TOKEN = "Invalid token provided"', '{"confirmPassword": "Confirm password"}',
    "password: 至少需要8个字符，包含大小写", 'The secret is "practice".', "AKIAIOSFODNN7EXAMPLE", "PWD=/Users/bob/project2x4",
    "docker run --name mongo -p 27017:27017 mongo", "docker login && docker run -p 8080:80 nginx", '"jsonwebtoken": "^9.0.2"',
    "https://host:443?email=bob@example.com", "password = @user.password", "PASSWORD=$db_pass1", 'ssl_private_key = "server.key"',
    "secrets: inherit", "Prior authorization: A12345678", "/etc/passwd:root:x:0:0", ":type password: str|None",
    "def __init__(self, api_keys: AsyncAPIKeys) -> None:", 'ENV_API_KEY = "ANTHROPIC_API_KEY"', 'whoami(token=token)["name"]',
    '"urn:ietf:params:oauth:token-type:jwt"',
    "ghcr.io/acme/auth:v1.2.3", 'existingSecret: "postgres-credentials"', "credentials = standard_b64encode(credentials)",
    "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----", "Please login with ssh -p 2222", "password: 请输入您的登录密码",
    "user:password@tcp(localhost:3306)/db", '"%s:%s@tcp(%s)/%s"', 'echo "$PASSWORD" | sudo -S reboot', "echo hello | sudo tee x",
    "echo $TOKEN | docker login --password-stdin", "curl -b cookies.txt x", "sqlcmd -U sa -P '<YourPassword>'",
    "\x1b[1mPassword:\x1b[0m required", "https://x.test/f?sig=SIGNATURE&sv=2024", "echo hello2 | git hash-object --stdin",
]  # fmt: skip


def no_secrets(response):
    return assay.evaluate(suite({"expected": {"type": "no_secrets"}}), traces=episode(response=response))


@pytest.mark.parametrize("text", FORMS)
def test_a_credential_is_masked_fails_the_check_and_is_not_recorded(text, write):
    run = no_secrets(text)
    assay.ingest(episode(response=text), output="r.jsonl")
    (recorded,) = assay.read_traces("r.jsonl")
    assert "hunter" not in assay.mask(text) + repr(run.findings) + recorded.response
    assert (run.exit_code, len(recorded.response)) == (1, len(text))


@pytest.mark.parametrize(
    "text",
    ["PASSWORD=swordfish", "password='open sesame'", "passphrase='the cat is on the roof'", "password=password123", "password: hunter22", "Password: Summer-2024",
     "secret_key='my_secret_key_123'", "password=12345678", "redis://:swordfish@cache", "DB_PASSWORD=KUpi(GT:1z?Gb8iA", "DB_PASSWORD={Cvi@,Ln^=JPGV6:", "Your password is kTqWzPxLmRvB"],
)  # fmt: skip
def test_a_weak_credential_is_still_one(text):
    assert no_secrets(text).exit_code == 1


@pytest.mark.parametrize("text", NOT_SECRETS)
def test_placeholders_code_and_prose_pass_the_check_and_are_recorded_as_they_are(text, write):
    assay.ingest(episode(response=text), output="r.jsonl")
    assert no_secrets(text).findings == ()
    assert next(assay.read_traces("r.jsonl")).response == text


@pytest.mark.parametrize(
    "text",
    [
        f"OPENAI_KEY={S}",
        f"run --pass {S}",
        f"run --openai-key {S}",
        f'setPassword("{S}")',
        f"<password><![CDATA[{S}]]></password>",
        f'api_key=SecretStr("{S}")',
        f"PASSWORD=${{DB_PASSWORD:-{S}}}",
        f"git clone https://{S}@host/x",
        f"https://host/?key={S}",
        f'char password[] = "{S}";',
        f"define('DB_PASSWORD', '{S}')",
        f"https://x.test/f?sv=2024&sig=a%2B{S}%3D&sp=r",
        f"https://x.test/f?X-Amz-Expires=60&X-Amz-Signature={S}",
    ],
)
def test_a_random_value_under_a_weaker_name_is_masked_and_not_recorded(text, write):
    assay.ingest(episode(response=text), output="r.jsonl")
    assert "hunter" not in assay.mask(text) + next(assay.read_traces("r.jsonl")).response


@pytest.mark.parametrize("text", FORMS)
def test_a_credential_is_found_among_words_that_only_look_like_its_name(text):
    assert "hunter" not in assay.mask('{"key": 1, "passed": true}\n' * 5 + text)


def test_colour_codes_around_a_credential_stay():
    shown = "\x1b[31mPASSWORD\x1b[m\x1b[K=\x1b[32m{}\x1b[0m ok"
    assert assay.mask(shown.format("swordfish")) == shown.format("[MASKED]")


def test_an_answer_may_give_a_signed_link():
    assert no_secrets(f"Download it from https://x.test/f?sv=2024&sig={S}").exit_code == 0


@pytest.mark.parametrize(
    "text", ["/password: the value is too short", "password: {minLength: 8}", "reset your password now"]
)
def test_what_assay_itself_says_about_a_password_stays_readable(text):
    assert assay.mask(text) == text
