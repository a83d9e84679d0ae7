apiVersion: v2
name: undraft
description: Drafts a release when its tag appears, and publishes it once it is verified.
type: application
version: 0.1.0
appVersion: 0.1.0
