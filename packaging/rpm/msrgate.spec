# `make rpm` defines source_version. systemd's macros are left out so that it works on Debian too.
Name: msrgate
Version: %{source_version}
Release: %{?source_release}%{!?source_release:1}
Summary: Confined access to x86 model-specific registers for ordinary users
License: GPL-2.0-or-later
Source: msrgate-%{version}.tar.gz
ExclusiveArch: x86_64
BuildRequires: bpftool clang gcc libacl-devel libbpf-devel libyaml-devel make scdoc
BuildRequires: pkgconfig(json-c) pkgconfig(libsystemd) pkgconfig(zlib)
Requires: kmod systemd

%description
msrgate lets chosen users and groups use /dev/cpu/N/msr with the tools they
already have. BPF LSM programs in the kernel hold each access to a policy of
registers, bits and bounds. Nothing is granted until the administrator writes
a policy.

%prep
%setup -q

%build
%make_build VERSION=%{version}

%install
%make_install VERSION=%{version} PREFIX=%{_prefix}
install -d %{buildroot}/etc/msrgate

%post
if [ "$1" -eq 1 ]; then
    systemctl --no-reload enable msrgate.service || :
else
    %{_prefix}/lib/msrgate/package-hook upgrade
    systemctl daemon-reload && systemctl try-restart msrgate-journal.service || :
fi

%preun
if [ "$1" -eq 0 ]; then
    %{_prefix}/lib/msrgate/package-hook remove || exit
    systemctl --no-reload disable msrgate.service msrgate-journal.service msrgate-metrics.timer || :
fi

%postun
systemctl daemon-reload || :

%files
%dir /etc/msrgate
%{_bindir}/msrgate
%{_prefix}/lib/msrgate
%{_prefix}/lib/systemd/system/msrgate*
%{_prefix}/lib/tmpfiles.d/msrgate.conf
%{_prefix}/lib/udev/rules.d/70-msrgate.rules
%{_datadir}/bash-completion/completions/msrgate
%{_mandir}/man?/msrgate*
%doc %{_datadir}/doc/msrgate
