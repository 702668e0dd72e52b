package integration

import "strings"

// exception is a kind of command in the manual that TestManual cannot run.
type exception struct {
	prefixes  []string
	coveredBy string // the test that runs the same thing, or checks what can be checked of it
	reason    string
}

var notRun = []exception{
	{[]string{"make install", "make build", "make demo"}, "TestDemoRequeuesBillingsOrdersAndARuleHealsOnePaymentAndParksAnother",
		"It would install into the user's folders, or start a second broker."},
	{[]string{"make test"}, "", "It runs this test. .ci/run runs it."},
	{[]string{"sudo"}, "TestSystemdUnitIsValidAndHardened", "It needs root and a running systemd."},
	{[]string{"docker", "cd deploy/compose"}, "TestComposeNeedsPasswordsAndPublishesOnLoopbackOnly", "It needs a Docker daemon."},
	{[]string{"kubectl"}, "TestKustomizeBaseBuildsAndUsesItsGeneratedSettings", "It needs a cluster."},
	{[]string{"protoc"}, "TestProtobufIsReadByItsTypeOrElseByNumber", "It needs the reader's own .proto files."},
	{[]string{"rabbitmqadmin"}, "TestEveryToolsDumpGivesTheSameDeadLetterAndSaysWhatItLost", "Version 1 does not come with every broker."},
	{[]string{"rabbitmqctl set_user_tags", "rabbitmqctl set_permissions"}, "TestAnAgentWithTheLeastPermissionsWorksAndOnlyGrantsCount",
		"Users belong to the whole broker, which the tests share."},
}

// excused returns the prefix in notRun that a command has, or "".
func excused(command string) string {
	for _, row := range notRun {
		for _, prefix := range row.prefixes {
			if strings.HasPrefix(strings.TrimSpace(command), prefix) {
				return prefix
			}
		}
	}
	return ""
}

// commands cuts a block into lines, and keeps a line together with those that continue it.
func commands(code string) []string {
	var found []string
	continued := false
	for line := range strings.Lines(code) {
		if continued {
			found[len(found)-1] += line
		} else {
			found = append(found, line)
		}
		continued = strings.HasSuffix(line, "\\\n")
	}
	return found
}
