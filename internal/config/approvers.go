package config

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"

	"agent/runs"
)

// approvers is a list of names, or a mapping of names to SSH public keys.
type approvers struct {
	names []string
	keys  map[string]string
}

func (a *approvers) form(kind yaml.Kind) any {
	if kind == yaml.MappingNode {
		return &a.keys
	}
	return &a.names
}

// deciders gives agent its policy, its approvers and their keys.
func (d *document) deciders(agent *runs.Agent) error {
	if err := checkProgram(d.At, "policy", d.Policy); err != nil {
		return err
	}
	signed := d.Approvers.keys != nil
	agent.Policy, agent.Approvers = d.Policy, d.Approvers.names
	if signed {
		agent.Approvers = slices.Sorted(maps.Keys(d.Approvers.keys))
	}
	// An emptied list must not quietly open the gate to everyone.
	if d.At.Has("approvers") && (len(agent.Approvers) == 0 || slices.Contains(agent.Approvers, "")) {
		return d.At.Errorf("approvers", "approvers is empty, or has an empty name").
			Hintf("name who may decide, or remove the key to let anyone")
	}
	for i, name := range agent.Approvers {
		where := item("approvers", i)
		if signed {
			where = "approvers." + name
		}
		if ambiguous := name == "policy" || strings.Contains(name, ", "); ambiguous && (signed || d.Policy != nil) {
			return d.At.Errorf(where, "an approver cannot be named %q", name).
				Hintf(`in approved_by, "policy" is the policy and ", " joins names; choose another name`)
		}
	}
	if signed {
		return d.keys(agent)
	}
	return nil
}

func (d *document) keys(agent *runs.Agent) error {
	agent.Keys = map[string]string{}
	owners := map[string]string{}
	for _, name := range agent.Approvers {
		where := "approvers." + name
		key, ok := publicKey(d.Approvers.keys[name])
		if !ok { // not quoted back: it may be the private key
			return d.At.Errorf(where, "%s is not one SSH public key", where).
				Hintf(`paste the one line of the .pub file, as in "ssh-ed25519 AAAA..."`)
		}
		if other, taken := owners[key]; taken {
			return d.At.Errorf(where, "%s has the same key as %s", where, other).
				Hintf("the key gives the name, so each approver needs their own")
		}
		agent.Keys[name], owners[key] = key, name
	}
	return nil
}

// publicKey returns a key's type and its base64. It refuses options and
// certificates, whose restrictions nothing here would enforce.
func publicKey(line string) (string, bool) {
	line = strings.TrimSpace(line)
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	_, certified := key.(*ssh.Certificate)
	if err != nil || certified || len(options) > 0 || strings.ContainsAny(line, "\r\n") {
		return "", false
	}
	return string(bytes.TrimSpace(ssh.MarshalAuthorizedKey(key))), true
}
