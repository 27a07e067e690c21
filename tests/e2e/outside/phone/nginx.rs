//! nginx as an HTTPS reverse proxy, with no setting beyond the address that it passes requests to.

use std::net::{TcpListener, TcpStream};

use crate::support::*;

/// A port that is free, for a moment at least.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Serves `https://reins.test:PORT`.
pub fn start(project: &Project, port: u16, upstream: &str) -> Dialogue {
    let folder = project.top().join("nginx");
    let own = rcgen::generate_simple_self_signed(["reins.test".to_owned()]).unwrap();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path {it};"));
    let settings = format!(
        "daemon off; master_process off; pid pid; error_log log; events {{}}
         http {{ access_log off; {}
           server {{ listen 127.0.0.1:{port} ssl; ssl_certificate tls.pem; ssl_certificate_key tls.pem;
             location / {{ proxy_pass http://{upstream}; }} }} }}",
        temporary.concat()
    );
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("tls.pem"), own.cert.pem() + &own.signing_key.serialize_pem())
        .unwrap();
    std::fs::write(folder.join("nginx.conf"), settings).unwrap();
    let nginx = Dialogue::start(project.command("/usr/sbin/nginx").arg("-p").arg(&folder).args([
        "-c",
        "nginx.conf",
        "-e",
        "log",
    ]));
    eventually("nginx listened", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    nginx
}
