rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions follow their major tag. OWNER/driftcheck@REF is a placeholder for a commit.
        actions/*: ref-pin
        OWNER/driftcheck: ref-pin
