"""What is known of how programs are called: their names, subcommands and options."""


def _by_name(table: dict[str, str]) -> dict[str, frozenset[str]]:
    return {
        name: frozenset(words.split())
        for names, words in table.items()
        for name in names.split(", ")
    }


SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish", "ash"})
# The options whose value an interpreter runs, in the place of a file.
CODE_OPTIONS = _by_name(
    {
        ", ".join([*SHELLS, "python"]): "-c",
        "node, tsx, ts-node": "-e -p --eval --print",
        "perl, ruby, Rscript": "-e -E",
        "php": "-r",
    }
)
INTERPRETERS = frozenset(CODE_OPTIONS)
SQL_CLIENTS = frozenset(
    {"psql", "mysql", "mariadb", "sqlite3", "duckdb", "sqlcmd", "clickhouse-client", "cqlsh"}
)
# These take NAME=value among their arguments.
SETTERS = frozenset({"export", "declare", "local", "readonly", "typeset", "make"})

ALIASES = {
    ".": "source",
    "apt-get": "apt",
    "docker-compose": "docker compose",
    "egrep": "grep",
    "fgrep": "grep",
    "gawk": "awk",
    "gmake": "make",
    "gsed": "sed",
    "mamba": "conda",
    "micromamba": "conda",
    "nodejs": "node",
    "npm add": "npm install",
    "npm i": "npm install",
    "npm run-script": "npm run",
    "npm t": "npm test",
    "pnpm i": "pnpm install",
    "podman": "docker",
    "py": "python",
    "py.test": "pytest",
    "tofu": "terraform",
}

# Each of these runs the command that follows its options and this many arguments of its own.
WRAPPERS = {
    **dict.fromkeys(("sudo", "doas", "env", "time", "nohup", "nice", "exec", "command"), 0),
    **dict.fromkeys(("builtin", "stdbuf", "setsid", "xargs", "watch", "xvfb-run", "sshpass"), 0),
    **dict.fromkeys(("npx", "bunx", "uvx", "npm exec", "pnpm exec", "pnpm dlx", "yarn dlx"), 0),
    **dict.fromkeys(("uv run", "poetry run", "pipenv run", "pdm run", "pipx run", "conda run"), 0),
    **dict.fromkeys(("bundle exec", "yarn exec", "busybox", "cross-env", "parallel"), 0),
    **dict.fromkeys(("ionice", "strace", "unbuffer", "chronic"), 0),
    **dict.fromkeys(("timeout", "flock", "chroot"), 1),
}

# Each of these runs, somewhere else, the command that follows its first argument.
REMOTE_RUNNERS = frozenset(
    {"ssh", "docker exec", "docker run", "docker compose exec", "docker compose run"}
    | {"kubectl exec", "oc exec"}
)

# The subcommands of a program that have subcommands of their own. A star stands for all of them.
SUBCOMMANDS = _by_name(
    {
        "apk, apt, brew, bun, bundle, cargo, composer, deno, dnf, dotnet, gem, yum": "",
        "alembic, hatch, pdm, pipenv, pipx, pre-commit, pulumi, ruff, rustup, twine": "",
        "gsutil, nvm, pyenv, systemctl": "",
        "aws, az, gcloud, gh, glab": "*",
        "conda": "env",
        "docker": "builder buildx compose container image network system volume",
        "git": "lfs remote stash submodule worktree",
        "go": "mod",
        "helm": "dependency registry repo",
        "kubectl, oc": "config rollout",
        "npm, pip, pnpm, yarn": "cache config",
        "poetry": "config env source",
        "prisma": "db migrate",
        "terraform": "state workspace",
        "uv": "cache pip python tool",
    }
)

# The options whose value is a message, a query or something to search for, by program or by verb.
TEXT_OPTIONS = CODE_OPTIONS | _by_name(
    {
        "git commit, git tag, git merge, git stash, git stash push": "-m --message --author",
        "git log": "-S -G --grep --author",
        "gh, glab": "-t -b -q --title --body --search --jq",
        "aws, az, gcloud": "--query --filter --message",
        "grep, rg, ag, git grep": "-e --regexp",
        "sed": "-e --expression",
        "find": "-name -iname -path -ipath -regex",
        "curl": "-d -F -H -b --data --data-raw --data-binary --data-urlencode --form "
        "--header --json",
        "psql, duckdb": "-c --command",
        "mysql, mariadb, cqlsh": "-e --execute",
        "sqlcmd, clickhouse-client": "-q -Q --query",
        "mongo, mongosh": "--eval",
    }
)

# The other options that take the next word as their value.
OPTIONS_WITH_VALUES = _by_name(
    {
        "sudo, doas": "-u -g --user",
        "env": "-u -C",
        "nice, watch": "-n",
        "timeout": "-s -k --signal --kill-after",
        "xargs": "-I -n -P -d -L -a",
        "sshpass": "-p -f",
        "npx": "-p --package",
        "python": "-W -X",
        "node": "-r --require",
        "sh, bash, zsh": "-o",
        "pytest": "-k -m -n -p -c -o -W --tb --maxfail --ignore --deselect --rootdir",
        "make": "-C -f",
        "git": "-C -c --git-dir --work-tree",
        "git log": "-n --since --until",
        "git checkout, git clone": "-b -B --branch --depth",
        "gh, glab": "-R --repo",
        "pip, uv, uvx, pipx": "-r -e -c -i -f -t -p --requirement --editable --constraint --target "
        "--index-url --extra-index-url --find-links --trusted-host --python --with --from --group "
        "--extra --no-binary --only-binary --project --directory --timeout --upgrade-strategy",
        "poetry, pdm": "-G -E -C --group --extras --with",
        "conda": "-n -c -p --name --channel --prefix --file",
        "npm, pnpm, yarn, bun": "-C -F --prefix --filter --workspace --cwd --dir --registry",
        "apt": "-o -t",
        "cargo": "-p -F --package --features --manifest-path --version --path --git --target",
        "gem": "-v --version --source",
        "go": "-run -tags -o -C",
        "docker": "-H --context",
        "docker compose": "-f -p --file --project-name --profile --env-file",
        "docker build": "-f -t --file --tag --build-arg --target --platform",
        "docker run, docker exec, docker compose run, docker compose exec": "-e -v -p -u -w --env "
        "--volume --publish --user --workdir --name --network --entrypoint --platform --env-file",
        "kubectl, oc, helm": "-n -f -o -l -c --namespace --context --kubeconfig --set",
        "aws, az, gcloud": "--profile --region --project --output --endpoint-url",
        "ssh": "-p -i -o -l -J -L -R -F",
        "curl": "-X -o -u -T -A -m -w --request --output --user --max-time",
        "wget": "-O -P",
        "grep, rg, ag, git grep": "-f -A -B -C -m -g -t --include --exclude --exclude-dir",
        "find": "-type -maxdepth -mindepth",
        "head, tail": "-n -c",
        "sed": "-f",
        "awk": "-F -v -f",
        "psql": "-d -h -p -U -f",
        "mysql, mariadb": "-h -u -P -D",
        "sqlcmd": "-S -U -P -d",
        "redis-cli": "-h -p -n -a -u",
    }
)
