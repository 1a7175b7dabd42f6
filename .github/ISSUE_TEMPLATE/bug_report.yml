name: Bug report
description: A wrong verdict, advice that did not work, or a crash.
labels: [bug]
body:
  - type: markdown
    attributes:
      value: If a secret was printed, or a pull request's files could run code, follow SECURITY.md and do not open an issue.
  - type: dropdown
    id: kind
    attributes:
      label: What went wrong?
      options:
        - A printed command did harm, or did not work
        - It passed something that is not safe
        - It failed something that is harmless
        - It crashed, or could not read my files
        - Something else
    validations:
      required: true
  - type: textarea
    id: command
    attributes:
      label: The command and its output
      description: Run it again with DRIFTCHECK_DEBUG=1, and read the output before you paste it.
      render: console
    validations:
      required: true
  - type: textarea
    id: expected
    attributes:
      label: What should it have said?
      description: If you can, say what the real API server or helm did. Adding --prove asks them for you.
    validations:
      required: true
  - type: textarea
    id: inputs
    attributes:
      label: The inputs
      description: Public addresses and versions, or the smallest CRD, chart or object that shows it.
  - type: input
    id: versions
    attributes:
      label: Versions
      description: Of driftcheck, Python, Helm and Kubernetes, and your operating system.
    validations:
      required: true
