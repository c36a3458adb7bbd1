# Puts the folder `policy`, which lies beside this file, in force on nodes that have msrgate
# installed. The controller needs msrgate too. docs/fleet.md explains the steps.
- name: Roll out the msrgate policy
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  vars:
    models: [GenuineIntel-6-55, GenuineIntel-6-8F, AuthenticAMD-25-1]
    folder: "{{ playbook_dir }}/policy"
    ansible_pipelining: true

  tasks:
    - name: Check the policy for each model
      ansible.builtin.command:
        cmd: msrgate check --policy {{ folder | quote }}/policy.yaml --cpu {{ models | join(' --cpu ') }}
      delegate_to: localhost
      become: false
      run_once: true
      check_mode: false
      changed_when: false

    # The files are valid only together, and a drop-in that is gone here must go on the node too.
    # The module `copy` checks one file at a time and removes none.
    - name: Try the files on the node, and install them
      ansible.builtin.shell:
        stdin: "{{ lookup('pipe', 'tar -ch -C ' + folder | quote + ' . | base64') }}"
        cmd: |
          set -eu
          umask 022
          new=$(mktemp -d)
          trap 'rm -rf "$new"' EXIT
          base64 -d | tar -x --no-same-owner --no-same-permissions -C "$new"
          if [ -e /run/msrgate/live ]; then
              msrgate apply --dry-run --policy "$new/policy.yaml"
          else
              msrgate check --policy "$new/policy.yaml" >/dev/null
          fi
          for name in policy.yaml policy.d; do
              ! diff -r "$new/$name" "/etc/msrgate/$name" >/dev/null 2>&1 || continue
              [ -e "$new/$name" ] || [ -e "/etc/msrgate/$name" ] || continue
              echo "replaces /etc/msrgate/$name"
              {{ 'continue' if ansible_check_mode else '' }}
              mkdir -p /etc/msrgate
              rm -rf "/etc/msrgate/$name"
              [ ! -e "$new/$name" ] || cp -r "$new/$name" /etc/msrgate
          done
      become: true
      check_mode: false
      register: files
      changed_when: >-
        'replaces /etc/msrgate/' in files.stdout or
        (ansible_check_mode and 'Nothing changes.' not in files.stdout_lines)

    - name: Show what changes
      ansible.builtin.debug:
        var: files.stdout_lines
      when: files is changed

    - name: Load the gate, or apply the policy to it
      ansible.builtin.shell:
        cmd: if [ -e /run/msrgate/live ]; then msrgate apply --json; else msrgate load; fi
      become: true
      register: applied
      changed_when: not applied.stdout or (applied.stdout | from_json).changed
