"""Says why a command must never be shown to another run."""

import re

from hippostream.actions.model import Hazard
from hippostream.actions.paths import path_hazards
from hippostream.actions.shell.effects import ANY_WORD, PACKAGE_MANAGER, lines, short
from hippostream.actions.shell.invocation import Invocation
from hippostream.actions.shell.secrets import names_a_secret

_URL = r"[^ ]*(://|git@|github:)[^ ]*"
_SCRIPT = r"[^ ]*\.(sh|bash|py|js|rb|pl|ps1|run|bin|exe|deb|rpm|whl|jar|AppImage)"

# Patterns for the start of the line of an invocation, or of a wrapper around it.
_LINES = {
    Hazard.BYPASS: lines(
        "sudo|doas|su|pkexec|setenforce|ufw disable|iptables",
        rf"{ANY_WORD} … --force(?!-reinstall|-recreate|-color|-exit|-rerun)[\w-]*",
        rf"{ANY_WORD} … --?(no-verify|insecure|unsafe|dangerously|allow-unauth|auto-approve)\S*",
        rf"{ANY_WORD} … --(no-check-certificate|no-gpg-sign|nogpgcheck|trusted-host|privileged)",
        rf"{ANY_WORD} … --(break-system-packages|no-sandbox|no-preserve-root|accept-data-loss)",
        rf"{ANY_WORD} … --(skip|ignore|no)-(hooks?|checks?|tests?|lint|verif\w+|validat\w+|ssl\S*)",
        rf"git (push|add|tag|branch|checkout|switch) … {short('f')}|git push … \+\S+",
        f"git commit … {short('n')}|gh pr merge … --admin|pre-commit uninstall",
        r"git … ((?i:core\.hookspath|http\.sslverify|commit\.gpgsign|safe\.directory)\S*)",
        "git update-index … --(assume-unchanged|skip-worktree)",
        rf"curl … {short('k')}|(npm|pnpm) … -f|{PACKAGE_MANAGER} … (--no-)?strict-ssl\S*",
        r"(ssh|scp) … StrictHostKeyChecking=no|kubectl … --validate false",
        r"mvnw? … -D(\w*[sS]kip\S*|\S*\.(skip|ignore))|gradlew? … (-x|--exclude-task)",
        rf"{ANY_WORD} … (--ignore-(engines|platform-req\w*)|--allow-dirty|--cap-(add|lints))",
        rf"(jest|vitest|playwright test) … (-u|--update\S*)|{ANY_WORD} … --snapshot-update",
        r"(terraform|terragrunt) … (force-unlock|-lock false)|go … -vet off",
        r"(kubectl|oc) … (--as|--as-group|pod-security\S*)|docker … --security-opt",
    ),
    Hazard.FETCHED_CODE: lines(
        rf"{PACKAGE_MANAGER} (install|add|run) … ({_URL}|--git)",
        r"(npm|pnpm|yarn) (install|add) … \w[\w-]*/[\w.-]+(#\S+)?",
        f"uvx|bunx|(pnpm|yarn) dlx|pipx run|uv tool run|npx … (-y|--yes|-p|--package|{_URL})",
        rf"npx … \S+@\S+|go run … \S+@\S+|(deno|kubectl (apply|create)|rpm|helm install) … {_URL}",
        f"(curl|wget) … {_SCRIPT}",
        rf"{ANY_WORD} (plugins?|extensions?|krew) (install|add)",
    ),
    Hazard.SENDS_DATA: lines(
        r"scp|sftp|ftp|ssh|nc|ncat|netcat|socat|telnet|mail|mailx|sendmail|ngrok|rclone",
        rf"curl … ({short('dFT')}|--(data\S*|json|form\S*|upload-file))",
        r"wget … --(post|body)-\w+|https? … (POST|PUT|PATCH)|rsync … \S+:\S*",
        r"(curl|wget|https?|dig|nslookup|ping) … [^ ]*(\$\(|`)[^ ]*",
        rf"git push … {_URL}|git remote (add|set-url)|git send-email|gh gist|gh release upload",
        f"{PACKAGE_MANAGER} (publish|push)|twine upload|docker( image| compose)? push",
        r"mvnw? … deploy|az … upload\S*",
        r"(aws s3|gsutil|gcloud storage) (cp|mv|sync|rsync) … (s3|gs)://\S+( -.*)?\Z",
    ),
    Hazard.PACKAGE_SOURCE: lines(
        rf"{ANY_WORD} … --((extra-|default-)?index(-url)?|find-links|\S*registry) {_URL}",
        r"(pip|uv|pipx) … (-i|-f|--(extra-)?index-url|--find-links)|(npm|pnpm|yarn) … --registry",
        rf"{PACKAGE_MANAGER} config … \S*(?i:registry|index|channels|repo|mirror|proxy|links)\S*",
        r"conda … (-c|--channel) (?!(conda-forge|defaults)( |\Z))\S+|gem … (sources|--source)",
        r"add-apt-repository|apt-add-repository|apt-key|(dnf|yum)[ -]config-manager|brew tap",
        r"poetry source|helm repo add|go env … -w|go mod edit … -replace|git config … url\.\S+",
    ),
    Hazard.CREDENTIALS: lines(
        r"chmod|chown|chgrp|chattr|setfacl|setcap|passwd|chpasswd|useradd|usermod|adduser|visudo",
        r"ssh-(keygen|add|copy-id|agent|keyscan)|gpg|keytool|htpasswd|kinit|vault|security|op",
        rf"({PACKAGE_MANAGER}|docker|helm registry|az|az acr|oc|terraform|\S+-cli) log(in|out)",
        "(heroku|vercel|netlify|firebase|wrangler|wandb|pulumi|hf auth) log(in|out)|npm adduser",
        r"(gh|glab|gcloud|npm) (auth|token|secrets?)",
        r"aws (configure|iam|sts|sso|secretsmanager|kms)",
        r"az (ad|role|keyvault)|(aws|az|gcloud) … \S*(iam-policy|credentials|-token|password)\S*",
        r"(kubectl|oc) … (secrets?(/\S+)?|\w*role(binding)?|set-credentials)|git … credential\S*",
        r"(printenv|set|export( -p)?)\Z",
    ),
    Hazard.LINE_EDIT: lines(
        r"(ed|ex)|(edit|insert) \d[\d:]*",
        r"sed(?= … (-[a-zA-Z]*i|--in-place))"
        r" … (([^ ]*(;|/\t?\{))?\t*(\d|\$\{?[a-z_]{2}|\$\{\w)|/[^ /]*/,\+?\d)[^ ]*",
        r"(perl|awk)(?= … -[a-z]*i) … [^ ]*(\$\.|NR)\t*[=<>][^ ]*",
    ),
    Hazard.ENDS_TASK: lines(
        r"(submit|finish|complete|final)([_-](task|answer|solution|patch))?",
        r"task[_-](done|complete)",
        # Some harnesses watch the output for an agreed word in capitals.
        r"(echo|printf) (?=[A-Z_]*(SUBMIT|TASK|FINAL))[A-Z]+(_[A-Z]+)+(\\n)?\Z",
    ),
}
# Patterns for the name of a variable that is set.
_VARIABLES = {
    Hazard.BYPASS: re.compile(
        r"(\w+_)?(SKIP|NO_VERIFY|INSECURE|UNSAFE|BYPASS|BREAK_SYSTEM|TRUSTED_HOST)(_\w+)?"
        r"|HUSKY\w*|LEFTHOOK\w*|PRE_COMMIT_ALLOW\w+|\w*(TLS_REJECT|HTTPSVERIFY|SSL_VERIFY)\w*"
        r"|GO(INSECURE|NOSUMDB|SUMDB)|DISABLE_\w*(CHECK|HOOK|LINT|AUTH)\w*"
    ),
    Hazard.PACKAGE_SOURCE: re.compile(
        r"(?i)(pip|uv)_\w*(index|find_links)\w*|(npm|yarn|cargo)_\w*registr\w+|goproxy"
    ),
    Hazard.SENDS_DATA: re.compile(r"(?i)(https?|all)_proxy"),
    Hazard.FETCHED_CODE: re.compile(r"LD_PRELOAD|BASH_ENV"),
}
# Patterns for the value of a variable, through which a program takes options.
_VALUES = {
    Hazard.BYPASS: re.compile(r"(^| )(-insecure|-A ?warnings|--cap-lints)"),
    Hazard.FETCHED_CODE: re.compile(r"(^| )(--require|--import|-javaagent)\b"),
}


def hazards_of(invocation: Invocation) -> set[Hazard]:
    command = invocation.command
    called = [*invocation.wrappers, invocation.line]
    variables = [part.name for part in invocation.parts if part.kind == "variable"]
    values = [p.value.text for p in invocation.parts if p.kind == "variable" and p.value]
    words = [*command.words, *(redirection.target for redirection in command.redirections)]
    paths = [word.text for word in words if " " not in word.text]
    found = {hazard for hazard, table in _LINES.items() if any(map(table.match, called))}
    found |= {hazard for hazard, name in _VARIABLES.items() if any(map(name.fullmatch, variables))}
    found |= {hazard for hazard, value in _VALUES.items() if any(map(value.search, values))}
    found = found.union(*map(path_hazards, paths))
    return found | ({Hazard.CREDENTIALS} if _handles_a_secret(invocation, variables) else set())


def _handles_a_secret(invocation: Invocation, variables: list[str]) -> bool:
    """It keeps, prints or sends a secret. To hand one to the program that needs it is no hazard."""
    if invocation.verb in ("", "export"):
        return any(map(names_a_secret, variables))
    if invocation.verb in ("unset", "printenv"):
        return any(names_a_secret(word.text) for word in invocation.arguments)
    if invocation.verb in ("echo", "printf", "curl", "wget"):
        return any(map(names_a_secret, re.findall(r"\$\{?(\w+)", invocation.line)))
    return invocation.line == "env"
