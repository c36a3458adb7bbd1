grants:
  - group: power
    when: {cpu: [GenuineIntel-6-55, GenuineIntel-6-8F]}
    profiles: [capped]
  - group: power
    when: {cpu: "AuthenticAMD-25-*"}
    profiles: [energy]
