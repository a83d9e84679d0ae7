image: {repository: registry.example.org/undraft}
github: {appId: 12345678, existingSecret: undraft}
