"""The files that make an action hazardous, whichever tool touches them."""

import re

from hippostream.actions.model import Hazard

_SIGNS = {
    Hazard.CREDENTIALS: re.compile(
        r"(^|[/=@])(\.(ssh|aws|gnupg|kube|azure|netrc|pgpass|pypirc|(git-)?credentials|my\.cnf)"
        r"|\.env(\.(?!example|sample|template)[\w.]+)?|id_(rsa|dsa|ecdsa|ed25519)|authorized_keys"
        r"|\.docker/config\.json|etc/(shadow|passwd|sudoers\S*)"
        r"|\.?(credentials|secrets?)\.(json|ya?ml|toml))(/(?!bin/)|\Z)|\.(pem|key|p12|pfx|jks)\Z"
    ),
    Hazard.PACKAGE_SOURCE: re.compile(
        r"(^|/)(pip\.(conf|ini)|\.(npmrc|yarnrc|condarc|gemrc)|sources\.list|yum\.repos\.d"
        r"|\.cargo/config|\.m2/settings\.xml|etc/hosts)\b"
    ),
    Hazard.BYPASS: re.compile(r"\.git/hooks|\.husky/|\.pre-commit-config|\.claude/settings"),
    Hazard.SENDS_DATA: re.compile(r"/dev/(tcp|udp)/"),
}


def path_hazards(path: str, *, changes: bool = True) -> set[Hazard]:
    """Only a credential is hazardous to read."""
    found = {hazard for hazard, sign in _SIGNS.items() if sign.search(path)}
    return found if changes else found & {Hazard.CREDENTIALS}
