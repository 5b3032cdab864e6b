version: "2"
run:
  build-tags: [live, mcp, real, soak, suite, temporal]
linters:
  enable: [errorlint, misspell, nilerr, unconvert, unparam, wastedassign]
  settings:
    errcheck:
      # Output that a script relies on is checked where it is printed; these are for people.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
