version: "2"

run:
  build-tags: [bench, screenshot]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, modernize, noctx, revive, sloglint]
  settings:
    # Imports run one way: cmd → agent → ops → protocol, and cli, console → client → protocol.
    # Tests may cross these lines, to try one side against the real other.
    depguard:
      rules:
        protocol:
          files: ["**/protocol/**", "!$test"]
          deny:
            - { pkg: github.com/warrener/warrener, desc: the wire contract depends on nothing else here }
        client:
          files: ["**/client/*.go", "!$test"]
          deny:
            - { pkg: github.com/warrener/warrener/agent, desc: the client reaches the agent over AMQP }
            - { pkg: github.com/warrener/warrener/ops, desc: the client reaches the agent over AMQP }
            - { pkg: github.com/warrener/warrener/internal/cli, desc: the CLI is built on the client }
            - { pkg: github.com/warrener/warrener/internal/console, desc: the console is built on the client }
            - { pkg: cel.dev, desc: programs that import the client must not link CEL }
            - { pkg: github.com/redis, desc: programs that import the client must not link Redis }
        front-ends:
          files: ["**/internal/cli/**", "**/internal/console/**", "!$test"]
          list-mode: lax
          allow: [github.com/warrener/warrener/ops/filter] # The console writes filters for what is clicked.
          deny:
            - { pkg: github.com/warrener/warrener/agent, desc: front ends use the client }
            - { pkg: github.com/warrener/warrener/ops, desc: front ends use the client }
        ops:
          files: ["**/ops/**", "!$test"]
          deny:
            - { pkg: github.com/warrener/warrener/agent, desc: the agent is built on ops }
            - { pkg: github.com/warrener/warrener/client, desc: ops knows nothing of replies }
            - { pkg: github.com/prometheus, desc: metrics belong to the agent }
        agent:
          files: ["**/agent/**", "!$test"]
          deny:
            - { pkg: github.com/warrener/warrener/client, desc: the agent and its clients share only protocol }
            - { pkg: github.com/warrener/warrener/internal/cli, desc: the agent and its clients share only protocol }
            - { pkg: github.com/warrener/warrener/internal/console, desc: the agent and its clients share only protocol }
        testenv:
          files: ["**/internal/testenv/*.go", "!$test"]
          deny:
            - { pkg: github.com/warrener/warrener, desc: every package's tests import testenv }
  exclusions:
    # Unchecked Close, Flush and printing.
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
