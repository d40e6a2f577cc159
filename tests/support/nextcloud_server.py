"""Nextcloud on loopback: WsgiDAV at Nextcloud's paths, with its user endpoint and `oc:fileid` added."""

import json
from base64 import b64encode

from wsgidav.fs_dav_provider import FileResource, FilesystemProvider
from wsgidav.wsgidav_app import WsgiDAVApp

from tests.support.loopback import LoopbackServer, reply

LOGIN = "user1@example.com"
USER_ID = "5f3a-user1"
PASSWORD = "app-пароль-0123456789"
SUB_PATH = "/cloud"


class _FileWithId(FileResource):
    def get_property_value(self, name):
        if name == "{http://owncloud.org/ns}fileid" and self.provider.gives_ids:
            return str(self.file_stat.st_ino)
        return super().get_property_value(name)

    def get_etag(self):
        # WsgiDAV's own has whole seconds, and tests edit faster than that.
        return f"{self.file_stat.st_mtime_ns}-{self.file_stat.st_size}"


class _Files(FilesystemProvider):
    gives_ids = True

    def get_resource_inst(self, path, environ):
        resource = super().get_resource_inst(path, environ)
        return (
            _FileWithId(path, environ, resource._file_path)
            if isinstance(resource, FileResource)
            else resource
        )


class NextcloudServer(LoopbackServer):
    def __init__(self, folder):
        super().__init__()
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.files = _Files(str(folder), readonly=True, fs_opts={})
        self._dav = WsgiDAVApp(
            {
                "provider_mapping": {f"{SUB_PATH}/remote.php/dav/files/{USER_ID}": self.files},
                "simple_dc": {"user_mapping": {"*": True}},
                "logging": {"enable": False},
                "verbose": 0,
            }
        )

    @property
    def url(self):
        return self.origin + SUB_PATH

    def downloads(self):
        return [
            one.target.partition(f"{USER_ID}/")[2]
            for one in self.requests
            if one.method == "GET" and USER_ID in one.target
        ]

    def respond(self, environ, start_response):
        if environ.get("HTTP_AUTHORIZATION") != "Basic " + b64encode(f"{LOGIN}:{PASSWORD}".encode()).decode():
            return reply(start_response, 401, headers={"WWW-Authenticate": 'Basic realm="Nextcloud"'})
        if environ["PATH_INFO"] == f"{SUB_PATH}/ocs/v1.php/cloud/user" and environ.get("HTTP_OCS_APIREQUEST"):
            return reply(start_response, 200, json.dumps({"ocs": {"data": {"id": USER_ID}}}).encode())
        return self._dav(environ, start_response)
