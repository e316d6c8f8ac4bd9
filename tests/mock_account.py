"""A subscription for Claude Code or Codex on the scripted model server: tokens that expire, and rotate when renewed."""

import base64
import json
import ssl
import subprocess
import threading
import time
from secrets import token_hex

from mock_model import Handler, Rule, point

CLAUDE_LOGIN_HOST = "platform.claude.com"
LOGIN_FILES = {"claude": ".claude/.credentials.json", "codex": ".codex/auth.json"}
SCOPES = ["user:inference", "user:profile"]
LIFETIME = 3600


def jwt(claims):
    middle = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"e30.{middle}.{token_hex(8)}"


class Account:
    """Makes a running server demand this account's token. A refresh token can be redeemed once."""

    def __init__(self, server, cli, home, seconds_left=LIFETIME):
        self.cli = cli
        self.file = home / LOGIN_FILES[cli]
        self.lock = threading.Lock()
        self.valid = set()
        self.renewals = 0
        self.reuses = 0
        self.delay = 0  # seconds that the answer to a renewal takes
        self.env = point(cli, server.server_port, home)
        self.file.parent.mkdir(exist_ok=True)
        tokens = self._issue(seconds_left)
        if cli == "claude":
            self._log_claude_in(home, tokens)
        else:
            self._log_codex_in(tokens, f"http://127.0.0.1:{server.server_port}")
        server.account = self
        server.RequestHandlerClass = AccountHandler

    def _issue(self, seconds):
        account = {"chatgpt_account_id": "account", "chatgpt_user_id": "user", "chatgpt_plan_type": "pro"}
        access = jwt({"exp": int(time.time() + seconds), "https://api.openai.com/auth": account})
        if seconds > 0:
            self.valid.add(access)
        self.refresh_token = token_hex(16)
        tokens = {"access_token": access, "id_token": access, "refresh_token": self.refresh_token}
        return tokens | {"expires_in": seconds, "scope": " ".join(SCOPES)}

    def _log_claude_in(self, home, tokens):
        """It renews only at its maker's address. As its proxy, the server answers for that address itself."""
        login = {"accessToken": tokens["access_token"], "refreshToken": tokens["refresh_token"], "scopes": SCOPES}
        login |= {"expiresAt": int(time.time() + tokens["expires_in"]) * 1000, "subscriptionType": "max"}
        self.file.write_text(json.dumps({"claudeAiOauth": login}))
        key = home / "mock.key"
        certificate = home / "mock.crt"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=mock"
        names = ["-addext", f"subjectAltName=DNS:{CLAUDE_LOGIN_HOST}", "-keyout", key, "-out", certificate]
        subprocess.run([*command.split(), *names], check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        del self.env["ANTHROPIC_API_KEY"]
        self.env["NODE_EXTRA_CA_CERTS"] = str(certificate)

    def _log_codex_in(self, tokens, url):
        kept = {name: tokens[name] for name in ("access_token", "id_token", "refresh_token")}
        login = {"auth_mode": "chatgpt", "tokens": kept | {"account_id": "account"}}
        self.file.write_text(json.dumps(login | {"last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}))
        settings = self.file.with_name("config.toml")
        text = settings.read_text().replace('env_key = "MOCK_API_KEY"', "requires_openai_auth = true")
        settings.write_text(
            f'chatgpt_base_url = "{url}/backend-api"\nfeatures.enable_request_compression = false\n{text}'
        )
        self.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{url}/oauth/token"

    def expire(self):
        self.valid.clear()

    def redeem(self, refresh_token):
        """New tokens, or None if this one has been used."""
        with self.lock:
            if refresh_token != self.refresh_token:
                self.reuses += 1
                return None
            self.renewals += 1
            tokens = self._issue(LIFETIME)
        time.sleep(self.delay)
        return tokens

    def user_can_renew(self):
        return self.refresh_token in self.file.read_text()


class AccountHandler(Handler):
    def do_CONNECT(self):
        if self.path != f"{CLAUDE_LOGIN_HOST}:443" or self.server.account.cli != "claude":
            return super().do_CONNECT()
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with self.server.account.tls.wrap_socket(self.connection, server_side=True) as inner:
            AccountHandler(inner, self.client_address, self.server)
        return None

    def do_POST(self):
        account = self.server.account
        is_renewal = self.path.endswith("/oauth/token")
        if not is_renewal and self.headers.get("Authorization", "").removeprefix("Bearer ") in account.valid:
            return super().do_POST()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not is_renewal:
            return self.fail(Rule(status=401, error={"message": "OAuth token has expired."}), google=False)
        tokens = account.redeem(json.loads(body)["refresh_token"])
        if tokens:
            return self.send(200, json.dumps(tokens))
        if account.cli == "claude":
            return self.send(400, json.dumps({"error": "invalid_grant"}))
        return self.send(401, json.dumps({"error": {"code": "refresh_token_reused", "message": "Already used."}}))
