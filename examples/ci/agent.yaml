instructions: You keep the issue tracker in step with CHANGELOG.md.
approval_ttl: 3d
tools:
  read_file: {}
  open_issue:
    description: Open an issue.
    parameters:
      type: object
      properties: {title: {type: string}, body: {type: string}}
      required: [title]
      additionalProperties: false
    http:
      method: POST
      url: ${REPO_API}/issues
      headers: &headers {Authorization: "Bearer ${ISSUES_TOKEN}"}
    returns: [number]
    risk: Everyone who watches the repository is notified.
  comment:
    description: Comment on an issue.
    parameters:
      type: object
      properties: {number: {type: integer}, body: {type: string}}
      required: [number, body]
      additionalProperties: false
    http:
      method: POST
      url: ${REPO_API}/issues/{number}/comments
      headers: *headers
