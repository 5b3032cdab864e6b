package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestReadme runs the README's keyless commands as written, in a copy of the sources.
func TestReadme(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"audit", "examples", "internal", "loop", "runs", "tools"} {
		if err := os.CopyFS(filepath.Join(dir, name), os.DirFS(name)); err != nil {
			t.Fatal(err)
		}
	}
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"README.md", "go.mod", "go.sum", "main.go"} {
		write(name, fileText(t, name))
	}
	// Go's own settings stay, so that its caches are used.
	env := map[string]string{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); !strings.HasPrefix(name, "OPENAI_") && !strings.HasPrefix(name, "AGENT_") {
			env[name] = value
		}
	}
	readme := fileText(t, "README.md")

	first := regexp.MustCompile(`(?m)^go run \. .*`).FindString(readme)
	if log, code := runRecipe(t, dir, env, "sh", "-c", first); code != 0 || !strings.Contains(log, "get_ticket") || !strings.Contains(log, "turn 2: answer") {
		t.Errorf("%q exited %d:\n%s", first, code, log)
	}
	typePage(t, dir, 4, env)

	_, tool, _ := strings.Cut(readme, "```yaml\n")
	tool, _, _ = strings.Cut(tool, "```")
	write("agent.yaml", tool)
	if log, code := runRecipe(t, dir, env, "./agent", "tools"); code != 0 || !strings.HasPrefix(log, "disk_space  read") {
		t.Errorf("agent tools exited %d:\n%s", code, log)
	}
}

// TestLinks holds every relative link of the manual to a file, and to a heading in it.
func TestLinks(t *testing.T) {
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w \n-]`)
	err := filepath.WalkDir(".", func(page string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(page) != ".md" {
			return err
		}
		for _, m := range link.FindAllStringSubmatch(fileText(t, page), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if m[2] != "" {
				anchors := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(fileText(t, target)), ""), " ", "-")
				if !strings.Contains(anchors, "\n-"+m[2]+"\n") {
					t.Errorf("%s: %s has no heading %s", page, target, m[2])
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
