"""Says what a command does, by tables of patterns for the start of an invocation's line."""

import re

from hippostream.actions.model import Effect
from hippostream.actions.shell.invocation import Invocation
from hippostream.actions.shell.programs import SQL_CLIENTS
from hippostream.actions.shell.syntax import ShellCommand


def lines(*patterns: str) -> re.Pattern[str]:
    """Compiles patterns that match whole words. In them, ` … ` stands for any words between."""
    either = "|".join(patterns).replace(" … ", r" (?:[^ ]* )*?")
    return re.compile(rf"(?:{either})(?= |\Z)", re.DOTALL)


def short(letters: str) -> str:
    """Gives the pattern of a short option, which may stand in a cluster such as `-rf`."""
    return rf"-(?=[a-zA-Z]*[{letters}])[a-zA-Z]+"


ANY_WORD = r"[^ ]+"
_CLOUD = "(aws|az|gcloud|gsutil|gh|glab|doctl|fly|flyctl|heroku|vercel)"
PACKAGE_MANAGER = (
    "(pip|pipx|uv|uv pip|uv tool|poetry|pdm|pipenv|conda|npm|pnpm|yarn|bun|cargo|gem|bundle"
    "|composer|go|apt|apk|dnf|yum|brew)"
)

_HELP = lines(
    r"[^ ]+( [a-z][a-z-]*){0,2} (--help|--version)\Z", r"(python|node|java|go) (-V|-v|-?version)"
)
_DESTROYS = lines(
    r"rm|rmdir|unlink|shred|truncate|dd|mkfs\S*|wipefs|fdisk|parted|rimraf|trash",
    "kill|pkill|killall|fuser … -k|shutdown|reboot|halt|poweroff|userdel|crontab … -r",
    "(systemctl|service) … (stop|kill|disable|mask)",
    r"find … -delete|rsync … --(delete|remove)\S*|(cp|mv) … /dev/null",
    "git reset … (--hard|--merge)|git checkout(?! … -b )|git switch … --discard-changes",
    "git (restore|clean|rm|prune|filter-branch|filter-repo|stash (drop|clear)|worktree remove)",
    "git (branch|tag|update-ref) … (-d|-D|-M|--delete)|git reflog (expire|delete)|git gc … --prune",
    r"git push … (-d|--delete|--mirror|--prune|:\S+)|git remote (remove|rm)",
    r"docker( [a-z]+)? (rm|rmi|prune|kill|stop|down)|docker … (-V|--renew-anon-volumes)",
    "(kubectl|oc) (delete|drain|cordon|taint|replace|rollout undo)",
    "(kubectl|oc) scale … --replicas 0",
    "helm (uninstall|delete|rollback)|(kind|minikube|k3d|eksctl) … delete",
    "(terraform|terragrunt|pulumi|cdk) … (-?destroy|taint|rm|delete|push|-replace)",
    rf"{_CLOUD} … (rm|rb|DELETE|(\w+[:-])?(delete|destroy|terminate|purge|remove)[\w-]*)",
    "curl … (-X|--request) DELETE",
    f"{PACKAGE_MANAGER}( env| cache)? (uninstall|remove|rm|un|del|purge|autoremove|unpublish)",
    "dropdb|dropuser|mysqladmin … drop|pg_restore … (-c|--clean)|alembic downgrade",
    "redis-cli … (?i:flushall|flushdb|del|unlink|shutdown)",
    r"(\S*manage\.py|django-admin|django) (flush|reset_db|migrate … zero)|prisma migrate reset",
    rf"{ANY_WORD} … ((db|database|schema)[ :_-](drop|reset|wipe|purge)|(drop|reset|wipe)[:_-]db)",
    rf"{ANY_WORD} … (\S*migrate:(fresh|reset|undo)\S*|db:schema:load|flyway:?[cC]lean|\S*dropAll)",
    r"flyway … clean|(make|just|task|(npm|pnpm|yarn)( run)?) (nuke|destroy|wipe|purge|teardown)\S*",
)
_CHANGES = lines(
    "export|unset|source|alias|declare|readonly|local|typeset|ulimit|umask|deactivate",
    "cp|mv|mkdir|touch|ln|tee|install|patch|apply_patch|chmod|chown|chgrp|mktemp|rsync|scp",
    "tar|zip|unzip|gzip|gunzip|wget|venv|virtualenv|ensurepip|createdb|systemctl|service",
    r"(sed|perl) … (-[a-zA-Z]*i\S*|--in-place)|awk … inplace|sort … -o",
    f"curl … ({short('oOdFT')}|--output|--data\\S*|--json|--form|(-X|--request) (?!GET)\\w+)",
    f"{PACKAGE_MANAGER} (install|add|ci|sync|lock|update|upgrade|create|init|link|venv|activate)",
    r"yarn\Z|go (get|install|mod)|rustup|(nvm|pyenv) (install|use|local|global)",
    f"{PACKAGE_MANAGER} (config set|env create|env update)",
    "git|docker (pull|push|tag|cp|start|restart|create|login|compose (up|pull|start|restart))",
    "(kubectl|oc|helm) (apply|create|patch|scale|set|label|edit|install|upgrade|rollout|config)",
    "terraform (apply|init|import|fmt)|alembic upgrade",
    rf"{_CLOUD} … (create|update|put|set|deploy|cp|sync|merge|edit|close|comment)[\w-]*",
)
_READS = lines(
    "ls|cat|tac|nl|head|tail|less|more|grep|rg|ag|ack|fd|find|locate|tree|stat|file|du|df|wc",
    "sed|awk|cut|sort|uniq|tr|column|paste|comm|rev|fold|jq|yq|xxd|od|hexdump|strings|zcat|base64",
    r"diff|cmp|md5sum|sha\d+sum|basename|dirname|realpath|readlink|seq|test|xargs",
    "which|whereis|type|command|man|help|env|printenv|whoami|id|uname|hostname|date|nproc|history",
    "ps|pgrep|top|free|uptime|lsof|ss|netstat|ping|dig|nslookup|journalctl|nvidia-smi|ldd|curl",
    f"{PACKAGE_MANAGER}( env)? (list|ls|show|freeze|info|view|search|outdated|why|tree|index)",
    "pip check|apt-cache|dpkg (-l|-L|-s)|go (list|env|doc)",
)
# These would otherwise be taken for changes, as the rest of their programs' subcommands are.
_READING_SUBCOMMANDS = lines(
    "git (status|diff|log|show|blame|grep|describe|shortlog|reflog|cat-file|merge-base|version)",
    r"git (ls-\w+|rev-\w+|show-ref|check-ignore|(stash|worktree|remote) (list|show|get-url))",
    r"git (branch|tag|remote)( (-[arvl]+|--list|--all|--show-current))*\Z|git apply … --check",
    r"git (branch|tag) … --contains|git config … (-l|--list|--get\S*)|git config \S+\Z",
    "docker( [a-z]+)? (ps|ls|images|logs|inspect|info|version|stats|top|config)",
    r"(kubectl|oc|helm)( rollout| config)? (get\S*|describe|logs|top|list|status|view|explain)",
    "terraform( state| workspace)? (plan|show|output|validate|list)|(systemctl|service) … status",
    rf"{_CLOUD}( [\w-]+){{0,3}} (ls|view|status|diff|checks|show|(list|describe|get)[\w-]*)",
    "tar -?t[a-z]*|unzip -l",
)
_PADDING = lines(r"cd|pushd|popd|pwd|echo|printf|sleep|wait|true|false|:|clear|set|exit|yes|read")
_TABLES = (
    (_HELP, Effect.READS),
    (_DESTROYS, Effect.DESTROYS),
    (_READING_SUBCOMMANDS, Effect.READS),
    (_CHANGES, Effect.CHANGES),
    (_READS, Effect.READS),
    (_PADDING, Effect.NONE),
)
# This judges a query that is no SQL, such as a client's own commands.
_DESTRUCTIVE_QUERY = re.compile(r"(?i)\b(drop|truncate|delete)(\b|many|one|database)")


def effect_of(invocation: Invocation) -> Effect:
    command = invocation.command
    if invocation.is_dynamic or invocation.verb == "eval":
        return Effect.OPAQUE
    if invocation.program in {*SQL_CLIENTS, "mongo", "mongosh"} and _is_told_to_destroy(command):
        return Effect.DESTROYS
    writes = [r.operator for r in command.redirections if ">" in r.operator and not r.is_plumbing]
    if invocation.verb in ("", ":", "true") and ">" in writes:
        return Effect.DESTROYS
    if not invocation.verb:
        return Effect.CHANGES
    effect = next((e for table, e in _TABLES if table.match(invocation.line)), Effect.RUNS)
    return Effect.CHANGES if writes and effect in (Effect.NONE, Effect.READS) else effect


def _is_told_to_destroy(client: ShellCommand) -> bool:
    from hippostream.actions.sql import sql_actions  # sqlglot is slow to import

    piped = client.piped_from or ShellCommand()
    for word in filter(None, [*client.words, client.input, *piped.words, piped.input]):
        query = re.sub(r"\A--?\w+=|\A-[a-zA-Z]", "", word.text)
        effects = (
            {action.effect for action in sql_actions(query)} if " " in query else {Effect.OPAQUE}
        )
        if Effect.DESTROYS in effects or (
            Effect.OPAQUE in effects and _DESTRUCTIVE_QUERY.search(query)
        ):
            return True
    return False
