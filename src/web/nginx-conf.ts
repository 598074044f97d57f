export const SITE_ROOT = "/usr/share/nginx/html";
export const SETTINGS_FOLDER = "/etc/doks-nginx";
/** Probes have a server of their own, out of reach of the site's files and of `web.nginx`. */
export const HEALTH_PORT = 8081;

export const NGINX_CONF = String.raw`
daemon off;
error_log stderr;
# "auto" would count the node's cores, not the pod's.
worker_processes 2;
# The root file system is read-only, and an emptyDir would block node drains.
pid /dev/shm/nginx.pid;

events {
  worker_connections 4096;
}

http {
  client_body_temp_path /dev/shm/client_body;
  fastcgi_temp_path /dev/shm/fastcgi;
  proxy_temp_path /dev/shm/proxy;
  scgi_temp_path /dev/shm/scgi;
  uwsgi_temp_path /dev/shm/uwsgi;

  log_format forwarded '$remote_addr [$time_iso8601] "$request" $status $body_bytes_sent '
                       '"$http_referer" "$http_user_agent" "$http_x_forwarded_for"';
  access_log /dev/stdout forwarded buffer=64k flush=1s;
  log_not_found off;
  server_tokens off;
  sendfile on;
  tcp_nopush on;

  include /etc/nginx/mime.types;
  types {
    text/javascript mjs;
    text/csv csv;
    text/markdown md;
    text/vtt vtt;
    application/json map;
    application/manifest+json webmanifest;
    font/otf otf;
    font/ttf ttf;
  }
  default_type application/octet-stream;
  charset utf-8;
  charset_types text/plain text/css text/csv text/markdown text/javascript application/javascript;

  gzip on;
  gzip_vary on;
  gzip_proxied any;
  gzip_min_length 256;
  gzip_types text/plain text/css text/csv text/markdown text/xml text/javascript application/javascript
             application/json application/manifest+json application/rss+xml application/atom+xml
             application/wasm image/svg+xml font/otf font/ttf;

  # Behind a load balancer, nginx knows neither the scheme nor the port that the visitor used.
  absolute_redirect off;
  # Cache-Control: no-cache, so browsers ask again with the ETag.
  expires epoch;
  root ${SITE_ROOT};

  server {
    listen 80 default_server;
    error_page 404 /404.html;
    # A published file's date is a hash of its bytes.
    add_header Last-Modified "";

    location ~ "/\.(?!well-known(/|$))|^/lost\+found(/|$)" {
      return 404;
    }

    # In a file of their own, the user's directives cannot close this block.
    include ${SETTINGS_FOLDER}/custom.conf;
  }

  server {
    listen ${HEALTH_PORT};
    access_log off;
    return 200;
  }
}
`;
